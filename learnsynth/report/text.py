"""Numbers, rows and tables as plain text."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

# Each is a title and its text. The terminal, the HTML report and a notebook show the same rows.
Rows = list[tuple[str, str]]


def percent(share: float | None, digits: int = 2) -> str:
    return "-" if share is None else f"{share:.{digits}%}"


def number(value: float | None, digits: int = 4) -> str:
    """To so many significant digits, but a whole part of up to twelve is written out."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:z,.{digits}g}"


def of_units(figures: Mapping[str, Any]) -> str:
    """What follows an interval whose independent units are fewer than its rows."""
    if figures.get("units", figures["rows"]) == figures["rows"]:
        return ""
    return f", from {counted(figures['units'], figures['unit'])}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def labelled(rows: Iterable[tuple[str, str]]) -> list[str]:
    return [printable(f"{title:<19} {text}") for title, text in rows]


def table(rows: Sequence[Sequence[object]]) -> list[str]:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells
    ]


def printable(text: str) -> str:
    """A label from a file must not be able to send commands to the terminal."""
    return "".join(filter(str.isprintable, text))
