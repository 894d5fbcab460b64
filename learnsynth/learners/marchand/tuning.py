"""The constants of `marchand`. Kernels compile them in: delete `__pycache__` after a change."""

from typing import NamedTuple


class Tuning(NamedTuple):
    """Heuristic values, with no known tuning set. `benchmarks/marchand.py` guards them."""

    # Networks. Patience, work, attempts and starts are multiplied by the effort.
    tolerances: tuple[float, ...] = (0.5, 0.25, 0.1, 0.0)  # 0 is the published search.
    patience: int = 4
    sample_effort: float = 0.25  # A slice's last rows are slow, and matter little in a sample.
    max_attempts: int = 6  # At an exact fit.
    attempts_work: int = 1 << 14  # Rows times units, for all attempts together.
    output_updates: int = 200_000

    # Pruning to a size.
    pruning_tolerances: tuple[float, ...] = (0.5, 0.2)
    pruning_ratio: float = 0.8  # Between the numbers of weights.
    hurried_ratio: float = 0.4  # After a stop, for units of over `hurried_weights`.
    hurried_weights: int = 16

    # The perceptron. Work is updates times the words that each one reads, for one slice.
    work: int = 1 << 27
    max_starts: int = 24
    updates: int = 300  # To take in one more row.
    failures: int = 24  # In a row, to end a start.
    long_work: int = 1 << 30  # The best slice is widened further, as a thin margin takes long.
    long_updates: tuple[int, ...] = (3_000, 100_000)
    long_failures: int = 2
    updates_bound: float = 0.25  # Few inputs need no more updates than this times 4**inputs.

    # The logistic fit.
    noise_per_tolerance: float = 0.2  # The share of other rows far inside the slice.
    min_contrast: float = 0.1  # Between the probabilities inside and outside the slice.
    max_rounds: int = 7
    sweeps: int = 6  # In a round. Only the first visits the features that have no weight.
    first_penalty: float = 1 / 16  # Per row of the rarer class, so strong features enter first.
    penalty_decay: int = 3
    doubling_cost: float = 0.25  # Of a weight, where having one at all costs 1.


TUNING = Tuning()
