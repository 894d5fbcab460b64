"""The figures of predicted numbers: their errors, and summaries of bounded size to plot."""

from typing import Any

import numpy as np

_BINS, _RANGES = 41, 8
_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
# A histogram reaches this many times the RMSE each way, so that an outlier cannot flatten it.
_REACH = 5


def error_figures(predicted: np.ndarray, true: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
    """RMSE, MAE, R² and the worst error over all outputs, and under "outputs" those of each.

    The first two arguments are (rows, outputs). R² is None where the true values are all equal,
    and over several outputs it is their mean.
    """
    errors = np.abs(predicted - true)
    squares, means = (np.average(each, 0, weights) for each in (np.square(errors), errors))
    variances = np.average(np.square(true - np.average(true, 0, weights)), 0, weights)
    varies = (np.ptp(true, axis=0) > 0) & (variances > 0)

    def of(chosen: slice) -> dict[str, Any]:
        unexplained = squares[chosen][varies[chosen]] / variances[chosen][varies[chosen]]
        return {
            "rmse": float(np.sqrt(squares[chosen].mean())),
            "mae": float(means[chosen].mean()),
            "r2": float(1 - unexplained.mean()) if len(unexplained) else None,
            "max_error": float(errors[:, chosen].max()),
        }

    return of(slice(None)) | {"outputs": [of(slice(at, at + 1)) for at in range(true.shape[1])]}


def distributions(predicted: np.ndarray, true: np.ndarray) -> dict[str, Any]:
    """Of one output, whose arrays are (rows,). Every row counts once."""
    residuals = predicted - true
    low, high = float(min(true.min(), predicted.min())), float(max(true.max(), predicted.max()))
    cells = _BINS * _bins(true, low, high) + _bins(predicted, low, high)
    reach = float(min(np.abs(residuals).max(), _REACH * np.sqrt(np.square(residuals).mean())))
    quantiles = np.quantile(residuals, _QUANTILES).tolist()
    return {
        "scatter": {
            "ends": [low, high],
            "counts": np.bincount(cells, minlength=_BINS**2).reshape(_BINS, _BINS).tolist(),
        },
        "residuals": {
            "mean": float(residuals.mean()),
            "quantiles": dict(zip(map(str, _QUANTILES), quantiles, strict=True)),
            "ends": [-reach, reach],
            "counts": np.bincount(_bins(residuals, -reach, reach), minlength=_BINS).tolist(),
        },
        "ranges": _ranges(predicted, true),
    }


def _bins(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """The first and the last bin also take what lies beyond the ends."""
    shares = (values - low) / (high - low) if high > low else np.full(len(values), 0.5)
    return (shares * _BINS).clip(0, _BINS - 1).astype(np.int64)


def _ranges(predicted: np.ndarray, true: np.ndarray) -> list[dict[str, float]]:
    """The rows in about equal parts by their true value, with the means and the RMSE of each."""
    cuts = np.quantile(true, np.arange(1, _RANGES) / _RANGES, method="inverted_cdf")
    parts = np.searchsorted(cuts, true)
    counts = np.bincount(parts)
    sums = [np.bincount(parts, each) for each in (true, predicted, np.square(predicted - true))]
    return [
        {
            "rows": int(count),
            "true": float(true_sum / count),
            "predicted": float(predicted_sum / count),
            "rmse": float(np.sqrt(squares / count)),
        }
        for count, true_sum, predicted_sum, squares in zip(counts, *sums, strict=True)
        if count
    ]
