"""The failures that users are told about in one line, and the limits on the size of inputs."""


class LearnsynthError(Exception):
    """A failure whose message says what happened and what to do."""

    exit_status = 1


class InputError(LearnsynthError, ValueError):
    """A file or an option cannot be used as given."""

    exit_status = 2


class ToolError(LearnsynthError):
    """An outside program is missing, failed or ran out of time."""


class UnroutedError(ToolError):
    """A layout was made, and some of its nets have no wires."""


class MismatchError(LearnsynthError):
    """Two forms of one circuit give different answers."""


LIMITS = {
    "rows": 50_000_000,
    "columns": 200_000,
    "samples": 250_000_000,
    "channels": 256,
    "recordings": 1_000_000,
    "classes": 1_024,
    "outputs": 4_096,
    "output bits": 4_096,
    "values": 4_000_000_000,
    "input bits": 16_000_000,
    "function bits": 20,
    "cubes": 2_000_000,
    "bytes": 16_000_000_000,
}


def check_limit(source: str, what: str, count: int) -> None:
    """Raise an `InputError` that names `source` if `count > LIMITS[what]`."""
    if count > LIMITS[what]:
        raise InputError(f"{source}: {count:,} {what} is over the limit of {LIMITS[what]:,}")


def check_table_size(source: str, rows: int, columns: int) -> None:
    check_limit(source, "rows", rows)
    check_limit(source, "columns", columns)
    check_limit(source, "values", rows * columns)
