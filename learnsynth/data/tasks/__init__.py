"""What is predicted. A new task is one file here, and one entry in `TASKS`."""

from learnsynth.data.tasks.bit_vector import BitVector
from learnsynth.data.tasks.classification import Classification
from learnsynth.data.tasks.task import Task

__all__ = ["TASKS", "BitVector", "Classification", "Task", "task_named"]

TASKS: tuple[type[Task], ...] = (Classification, BitVector)


def task_named(classes: tuple[str, ...], output_names: tuple[str, ...] = ()) -> Task:
    """The task that these keys of `model.json` describe. Raises `ValueError` if none does."""
    for kind in TASKS:
        if task := kind.named(classes, output_names):
            return task
    raise ValueError("it has neither classes nor outputs")
