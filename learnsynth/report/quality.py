"""The one figure by which runs and candidates are compared: an accuracy, or an error."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from learnsynth.report.charts import Axis, error_axis, share_axis
from learnsynth.report.text import number, percent


class Quality(NamedTuple):
    """`key` is its name among figures. Times `sign`, less is better."""

    key: str
    title: str
    sign: int = 1
    text: Callable[[float | None], str] = number
    axis: Callable[[str, Sequence[float]], Axis] = error_axis

    @property
    def heading(self) -> str:
        return self.title[0].upper() + self.title[1:]


ACCURACY = Quality("accuracy", "accuracy", -1, percent, share_axis)
RMSE = Quality("rmse", "RMSE")
# Several outputs may be in different units, so each one's error is divided by its spread.
RELATIVE_RMSE = Quality("relative_rmse", "relative RMSE")
WORST_ERROR = Quality("max_error", "worst error")


def quality_among(keys: Collection[str], prefix: str) -> Quality:
    """The most telling one of those that `keys` have after `prefix`."""
    errors = (WORST_ERROR, RELATIVE_RMSE, RMSE)
    return next((each for each in errors if prefix + each.key in keys), ACCURACY)
