"""Sample data to try the tool on."""

import csv
import io
from pathlib import Path

from learnsynth.base.errors import InputError

EXAMPLES = {
    "digits": "8x8 handwritten digits (Alpaydin and Kaynak; bundled with scikit-learn)",
    "wine": "three cultivars by chemistry (Forina and others; bundled with scikit-learn)",
    "iris": "three species by their flowers (Fisher; bundled with scikit-learn)",
    "carry": "a PLA sample of the carry out of an 8-bit adder",
}
_EVERY_TEST_ROW = 5


def write_example(name: str, folder: Path) -> list[Path]:
    """Write a training file and a test file, and give their paths. No other file is replaced."""
    suffix, head, rows = _carry() if name == "carry" else _bundled(name)
    parts = {
        "train": [row for index, row in enumerate(rows) if index % _EVERY_TEST_ROW],
        "test": rows[::_EVERY_TEST_ROW],
    }
    files = {
        folder / f"{name}.{part}.{suffix}": "".join([head, *lines]) for part, lines in parts.items()
    }
    for path, text in files.items():
        if path.exists() and path.read_bytes() != text.encode():
            raise InputError(f"{path}: another file has this name; choose another folder with -o")
    folder.mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        path.write_text(text)
    return list(files)


def _bundled(name: str) -> tuple[str, str, list[str]]:
    from sklearn import datasets

    data = getattr(datasets, f"load_{name}")()
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*data.feature_names, "label"])
    for values, target in zip(data.data, data.target, strict=True):
        writer.writerow([*(f"{value:g}" for value in values), data.target_names[target]])
    head, *rows = text.getvalue().splitlines(keepends=True)
    return "csv", head, rows


def _carry() -> tuple[str, str, list[str]]:
    from learnsynth.base.seeds import stream

    numbers = stream(0, "carry").choice(1 << 16, 5000, replace=False).tolist()
    rows = [f"{number:016b} {((number >> 8) + (number & 255)) >> 8}\n" for number in numbers]
    names = " ".join(f"{word}{bit}" for word in "ab" for bit in range(7, -1, -1))
    return "pla", f".i 16\n.o 1\n.ilb {names}\n.ob carry\n.type fr\n", rows
