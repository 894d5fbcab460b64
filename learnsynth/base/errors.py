"""The failures that users are told about in one line."""


class LearnsynthError(Exception):
    """A failure whose message says what happened and what to do."""

    exit_status = 1


class InputError(LearnsynthError, ValueError):
    """A file or an option cannot be used as given."""

    exit_status = 2


class ToolError(LearnsynthError):
    """An outside program is missing, failed or ran out of time."""


class MismatchError(LearnsynthError):
    """Two forms of one circuit give different answers."""
