"""The first lines that training prints: how the file was understood."""

from learnsynth.data.dataset import Dataset, listing
from learnsynth.data.fields import Field
from learnsynth.data.schema import Schema

_MOST_NAMES_SHOWN = 64
_TITLES = {"number": "numbers", "category": "categories", "bits": "bits", "missing": "with gaps"}


def understanding(data: Dataset, schema: Schema, left_out: dict[str, str]) -> str:
    encoding = schema.encoding
    label = "" if encoding.label is None else f", label {encoding.label!r}"
    answers = (
        f"{len(schema.classes)} classes: {listing(schema.classes)}"
        if schema.classes
        else f"{len(schema.output_names)} outputs"
    )
    groups: dict[str, list[str]] = {}
    lines = list(data.remarks)
    if encoding.shape is not None:
        lines.append(
            f"{' x '.join(map(str, encoding.shape))} inputs, {encoding.width:,} bits in all"
        )
    else:
        for each in sorted(encoding.layout, key=lambda each: list(_TITLES).index(each.kind)):
            groups.setdefault(_title(each), []).append(each.name)
    for name, reason in left_out.items():
        groups.setdefault(f"left out, {reason}", []).append(name)
    lines += [
        f"{title} ({len(names):,}): {listing(names, _MOST_NAMES_SHOWN)}"
        for title, names in groups.items()
    ]
    return "\n  ".join([f"{data.source}: {len(data):,} rows{label}, {answers}", *lines])


def _title(each: Field) -> str:
    if each.notation == "time":
        return "times, in seconds since 1970"
    details = (
        each.notation and f"written in {each.notation}",
        each.unit and f"in {each.unit}",
        "with decimal commas" if each.decimal_mark == "," else "",
    )
    return ", ".join(filter(None, (_TITLES[each.kind], *details)))
