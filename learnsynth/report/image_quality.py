"""How near an image is to its original: in figures, and side by side."""

import math

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_DETAIL, _GAP, _CAPTION = 384, 8, 24


def fidelity(image: np.ndarray, original: np.ndarray, levels: int) -> dict[str, float | None]:
    """The share of exact pixels, and the PSNR in dB, which is None if all are exact."""
    errors = image.astype(np.int32) - original
    mean_square = float(np.mean(errors**2))
    return {
        "exact": float(np.mean(errors == 0)),
        "psnr": 10 * math.log10((levels - 1) ** 2 / mean_square) if mean_square else None,
    }


def side_by_side(panels: dict[str, np.ndarray]) -> np.ndarray:
    """The middle of each 8-bit grey image under its caption, a small one enlarged."""
    sheet = Image.new("L", (len(panels) * (_DETAIL + _GAP) + _GAP, _CAPTION + _DETAIL + _GAP), 255)
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for place, (caption, grey) in enumerate(panels.items()):
        top, left = (max(0, side - _DETAIL) // 2 for side in grey.shape)
        detail = grey[top : top + _DETAIL, left : left + _DETAIL]
        zoom, corner = _DETAIL // max(detail.shape), _GAP + place * (_DETAIL + _GAP)
        sheet.paste(Image.fromarray(detail.repeat(zoom, 0).repeat(zoom, 1)), (corner, _CAPTION))
        draw.text((corner, 4), caption, 0, font)
    return np.asarray(sheet)
