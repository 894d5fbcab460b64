"""HTML and SVG from `templates/`. Every value is escaped, so the user's text stays text."""

import base64
import io
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader
from PIL import Image, ImageColor

from learnsynth.report.text import number, percent

RAMP = ("#fff6d8", "#fdc05c", "#ec6a2c", "#b01f47", "#3d0f52")
_NO_VALUE = (222, 226, 232)


def heat_map(shares: np.ndarray) -> bytes:
    """A PNG with a pixel for each share, from 0 to 1 along `RAMP`. NaN is grey."""
    stops = np.array([ImageColor.getrgb(colour) for colour in RAMP])
    places = np.linspace(0, 1, len(RAMP))
    pixels = np.stack([np.interp(shares, places, channel) for channel in stops.T], axis=-1)
    pixels[np.isnan(shares)] = _NO_VALUE
    content = io.BytesIO()
    Image.fromarray(pixels.round().astype(np.uint8)).save(content, "PNG")
    return content.getvalue()


def render(template: str, **values: Any) -> bytes:
    # A file's name may hold bytes that are not text.
    return _ENVIRONMENT.get_template(template).render(values).encode(errors="replace")


def _embedded(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


_ENVIRONMENT = Environment(
    loader=PackageLoader("learnsynth.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_ENVIRONMENT.filters |= {"percent": percent, "number": number, "count": "{:,.10g}".format}
_ENVIRONMENT.filters["embedded"] = _embedded
_ENVIRONMENT.globals["RAMP"] = RAMP
