"""Learn a logic circuit from labelled examples and take it to verified hardware."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from learnsynth.base.errors import InputError, LearnsynthError, MismatchError, ToolError

if TYPE_CHECKING:
    from learnsynth.api.filtering import train_filter
    from learnsynth.api.images import apply_filter, corrupt
    from learnsynth.api.model import Model, load
    from learnsynth.api.training import train

__all__ = [
    "InputError",
    "LearnsynthError",
    "MismatchError",
    "Model",
    "ToolError",
    "apply_filter",
    "corrupt",
    "load",
    "train",
    "train_filter",
]

_LAZY = {
    "Model": "api.model",
    "load": "api.model",
    "train": "api.training",
    "train_filter": "api.filtering",
    "apply_filter": "api.images",
    "corrupt": "api.images",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'learnsynth' has no attribute {name!r}")
    return getattr(import_module(f"learnsynth.{_LAZY[name]}"), name)
