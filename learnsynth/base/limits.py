"""The largest inputs that are accepted."""

from learnsynth.base.errors import InputError

LIMITS = {
    "rows": 50_000_000,
    "columns": 200_000,
    "classes": 1_024,
    "outputs": 4_096,
    "values": 4_000_000_000,
    "input bits": 16_000_000,
    "cubes": 2_000_000,
    "bytes": 16_000_000_000,
}


def check_limit(source: str, what: str, count: int) -> None:
    if count > LIMITS[what]:
        raise InputError(f"{source}: {count:,} {what} is over the limit of {LIMITS[what]:,}")


def check_table_size(source: str, rows: int, columns: int) -> None:
    check_limit(source, "rows", rows)
    check_limit(source, "columns", columns)
    check_limit(source, "values", rows * columns)
