"""Every tuned constant of `backfit`."""

from typing import Final


class Tuned:
    """Tuned on rows held out of the training files of public tables, and on made-up ones.

    A dict is keyed by the inputs of a LUT, with 2 for gates. A pair is mostly a least and a most.
    """

    # The teacher.
    teacher_rows, teacher_cells, max_categories = 100_000, 16_000_000, 256
    min_stacking_rows, folds, min_share = 400, 4, 0.04
    nearly_linear = 0.3  # The share of the spread that a linear model leaves.
    ridge_rounds = 3
    likelihood_rows, likelihood_steps, length_prior = 500, 20, 1.5
    centres, kernel_rows = 800, 16_000
    boosting_steps, boosting_cells, boosting_rate, boosting_l2 = (100, 400), 1e9, 0.07, 3.0
    boosting_leaves, leaf_rows, boosting_column_share = (4, 48), (2, 10), 0.5
    early_stopping_rows, patience = 2000, 30
    min_mlp_rows, mlp_layers, mlp_l2, mlp_rate = 1000, (128, 64), 0.01, 0.003
    mlp_rows_seen, mlp_epochs = 600_000, (8, 100)

    # Synthetic rows. The shares that step among neighbours and among all rows, and how far.
    jitter = (0.85, 0.05), (0.35, 0.2)
    max_jittered_rows = 30_000
    synthetic_rows, synthetic_cells, batch_rows = 1 << 17, 40_000_000, 1 << 15

    # Pins.
    range_bits, max_field_bits, quantile_rows = 5, 18, 16_384
    comparator_share: Final = {2: 0.6, 4: 1.0, 6: 1.0}

    # Tables. The size of one bit, with its share of the adders, is by the pins that are connected.
    pins: Final = {2: 4, 4: 4, 6: 6}
    bit_sizes: Final = {
        2: (5, 5, 5.8, 7.3, 9.5, 15, 25),
        4: (1.7, 1.7, 2.7, 2.7, 2.7, 4.5, 8),
        6: (0.9, 0.9, 1.9, 1.9, 1.9, 1.9, 1.9),
    }
    columns, seeds, price_share = 12, 1, 0.8
    sat, margin, fp, ipow, birth = 1, 1.0, 1.0, 0.5, 3
    guard_bits, piled_share = 2, 0.01

    # The schedule.
    first_size: Final = {2: 20, 4: 8, 6: 6}
    first_price: Final = {2: 0.002, 4: 0.005, 6: 0.005}
    usual_size: Final = {2: 3000, 4: 1000, 6: 800}
    growth, growth_sweeps, rewirings = 1.26, 3, 2
    sweeps, resize_sweeps, last_cuts, temperature, overshoot = 60, 16, 8, 0.3, 0.2
    tolerances, max_work, budget_work, depth_slack = (0.03, 0.005), 8, 4, 1.5
