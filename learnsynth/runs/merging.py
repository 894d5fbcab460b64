"""Two commands that add to one run at the same time both keep what they add."""

from collections.abc import Mapping
from typing import Any


def merged(base: Mapping[str, Any], ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> Any:
    """`theirs`, with the changes from `base` to `ours`. Dictionaries in them merge likewise."""
    result = {key: value for key, value in theirs.items() if key in ours or key not in base}
    for key, value in ours.items():
        if key in base and value == base[key]:
            continue
        versions = base.get(key, {}), value, theirs.get(key, {})
        are_nested = all(isinstance(each, dict) for each in versions)
        result[key] = merged(*versions) if are_nested else value
    return result
