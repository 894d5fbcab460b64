"""Numbers, rows and tables as plain text."""

from collections.abc import Iterable, Sequence

# Each is a title and its text. The terminal, the HTML report and a notebook show the same rows.
Rows = list[tuple[str, str]]


def percent(share: float | None, digits: int = 2) -> str:
    return "-" if share is None else f"{share:.{digits}%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def labelled(rows: Iterable[tuple[str, str]]) -> list[str]:
    return [_printable(f"{title:<19} {text}") for title, text in rows]


def table(rows: Sequence[Sequence[object]]) -> list[str]:
    cells = [[_printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells
    ]


def _printable(text: str) -> str:
    """A label from a file must not be able to send commands to the terminal."""
    return "".join(filter(str.isprintable, text))
