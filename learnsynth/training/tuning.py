"""The thresholds of `auto`."""


class Tuned:
    """Heuristic values, checked together and not one by one.

    That was at an effort of 0.3, on rows held out of the training files of 62 problems: small and
    medium public tables, IWLS 2020 functions, the functions of the papers, and noise.
    """

    # Standard errors by which a learner that selects on the validation rows is marked down.
    selection_bias = 1.0
    # The step at which a tree learner is first checked. It is checked again at each doubling.
    first_checkpoint = 4
    # Rows times features times learned bits, beyond which only the quick learners run.
    large_problem = 50_000_000
    # On a large problem, graft is too slow for more learned bits than this, at an effort of 1.
    max_graft_bits = 32
    # On a large problem of numbers, no more learners run once vote leads id3 by so many standard
    # errors, and in a table also by this ratio of errors. On images id3 first gets so many rows.
    hopeless_margin, hopeless_ratio, pilot_rows = 4.0, 1.5, 3000
    # A validation error that leaves vote nothing to win.
    negligible_error = 0.002
    # Standard errors by which vote's pilot run may trail. Below this validation error it must lead,
    # which at an effort of 1 spares clean IWLS functions most of their time.
    pilot_margin, low_error = 2.5, 0.01
    # A smaller circuit may give up this much accuracy, plus a share of the standard error.
    tolerance, noise_tolerance = 0.002, 0.5
    # The accuracy that a unit of regret foretells, as the teacher errs too. That holds to within
    # so much, plus a share of itself.
    regret_slope, regret_error, regret_error_share = 0.6, 0.0015, 0.4
    # Validation errors that are too few to rank circuits by, as a count and as a share, and the
    # gates that a wrong row then costs. The adder of tests/test_quality.py needs them.
    few_errors, clean_error, gates_per_error = 4, 0.02, 4
    # A circuit that nearly fits a small table, with so many rows for each gate, has found its rule.
    rows_per_gate_of_rule = 8
    # The errors that overfitting may save for each gate, on a small table.
    errors_per_gate = 1.0
    # What "more logic" is tried with at least, where a learner was held to a small budget.
    ample_size = 200
    # The most effort for each fold of a few rows of numbers. Their estimate's own noise is larger.
    fold_effort = 0.2
    # From this many, rows too few to split go to a teacher if they are few for their width.
    min_rows_to_teach, rows_per_number = 20, 4
    # Fewer validation rows cannot show that a signal is noise.
    rows_to_find_nothing = 100
    # A signal's circuit is tested against chance if it has this share of the constant's loss.
    weak_loss = 0.8
    # The standard deviations that it must gain on its shifts in time. Two episodes allow only 1.7.
    chance_in_shifts = 1.5
