"""HTML and SVG from `templates/`. Every value is escaped, so the user's text stays text."""

import base64
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader

from learnsynth.report import charts
from learnsynth.report.heat import RAMP
from learnsynth.report.text import percent


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("learnsynth.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "count": _count, "embedded": _embedded}
    environment.globals |= {"WIDTH": charts.WIDTH, "HEIGHT": charts.HEIGHT, "RAMP": RAMP}
    return environment


def render(template: str, **values: Any) -> bytes:
    # A file's name may hold bytes that are not text.
    return _environment().get_template(template).render(values).encode(errors="replace")


def _count(number: float) -> str:
    return f"{number:,.10g}"


def _embedded(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
