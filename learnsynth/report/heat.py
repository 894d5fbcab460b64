"""Heat maps."""

import io

import numpy as np
from PIL import Image, ImageColor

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
