"""A picture of a layout."""

import io
from collections.abc import Mapping

from PIL import Image, ImageDraw

from learnsynth.backend.placed import Placed, Point

FILLER = "FILL"
_SIDE, _MARGIN = 1600, 12
_GROUND, _CELL, _OUTLINE = "#10141c", "#39424f", "#5b6675"
_METALS = ("#4f8cff", "#ff6b5e", "#4fd69c", "#ffc94f", "#c78bff", "#5fe0f0")


def draw(placed: Placed, sizes: Mapping[str, Point]) -> bytes:
    """A PNG of the cells in grey, under a colour for each metal."""
    scale = _SIDE / max(placed.size)
    (left, _), (_, top) = placed.die

    def pixel(point: Point) -> Point:
        return _MARGIN + (point[0] - left) * scale, _MARGIN + (top - point[1]) * scale

    width, height = (round(side * scale) + 2 * _MARGIN for side in placed.size)
    image = Image.new("RGB", (width, height), _GROUND)
    pen = ImageDraw.Draw(image)
    pen.rectangle((_MARGIN, _MARGIN, width - _MARGIN, height - _MARGIN), outline=_OUTLINE)
    for kind, (x, y) in placed.cells.values():
        if kind != FILLER:
            wide, high = sizes[kind]
            pen.rectangle((pixel((x, y + high)), pixel((x + wide, y))), _CELL, _OUTLINE)
    track = sizes[FILLER][0]
    for layer, points, wire_width in sorted(placed.wires):
        colour = _METALS[int(layer.removeprefix("metal")) - 1]
        pen.line([*map(pixel, points)], colour, max(1, round((wire_width or track / 3) * scale)))
    picture = io.BytesIO()
    image.quantize(16).save(picture, "PNG")
    return picture.getvalue()
