"""Draws shapes. Positions run from (0, 0) at the bottom left to (1, 1); sizes are in pixels."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _raster
from .pillow import Image, ImageDraw, ImageFont
from .pixels import (
    Packed,
    arrows_of,
    as_array,
    as_floats,
    as_image,
    barbs_of,
    color_mapped,
    grid_of,
    new_canvas,
    plane_of,
    stretched,
)

WHITE = 0xFFFFFF

# A font's size is that of a line, of which a letter takes this much.
LETTER_SHARE = 0.85


class Glyph(NamedTuple):
    """Columns of opacities, and where they start from the top left of the letter's cell."""

    mask: bytes
    height: int
    left: int
    bottom: int
    advance: float


_font = functools.lru_cache(16)(ImageFont.load_default)


@functools.lru_cache(4096)
def _glyph(letter: str, size: float) -> Glyph:
    font = _font(LETTER_SHARE * size)
    left, top, right, bottom = map(int, font.getbbox(letter))
    image = Image.new("L", (right - left, bottom - top))
    ImageDraw.Draw(image).text((-left, -top), letter, 255, font)
    mask = image.transpose(Image.Transpose.ROTATE_270).tobytes()
    return Glyph(mask, image.height, left, -bottom, font.getlength(letter))


def _for_each(name: str, value: Any, count: int) -> NDArray[Any]:
    array = as_array(value)
    if array.shape not in ((), (count,)):
        raise ValueError(f"{name} must be one number or {count} of them, not shape {array.shape}")
    return array


def _points(value: Any) -> NDArray[Any]:
    array = as_array(value)
    if array.size and array.shape[1:] not in ((2,), (2, 1)):
        raise ValueError(f"positions must have shape (n, 2), not {array.shape}")
    return array.reshape(-1, 2)


def _centres(shape: tuple[int, ...], bound: float) -> NDArray[np.float64]:
    """An even grid, which keeps `bound` of a cell from the edges."""
    return grid_of(*(np.linspace(bound / n, 1 - bound / n, n) for n in shape[:2]))


def _resampled(values: NDArray[Any], res: tuple[int, int]) -> NDArray[Any]:
    """Interpolates linearly along each axis, so that the corners keep their values."""
    for count in res:
        if len(values) != count:
            places = np.linspace(0, len(values) - 1, count)
            below, above = np.floor(places).astype(np.intp), np.ceil(places).astype(np.intp)
            share = (places - below)[:, None]
            values = values[below] * (1 - share) + values[above] * share
        values = values.T
    return values


class Canvas:
    """python/raster/drawing.c has the loops."""

    def __init__(self, res: tuple[int, int], background_color: int) -> None:
        self.res = res
        self.background_color = background_color
        self._columns = new_canvas(res)
        self._last_image = np.zeros(res, np.uint32)
        self.clear()

    @property
    def _pixels(self) -> Packed:
        return self._columns[:, : self.res[1]]

    def clear(self, color: int | None = None) -> None:
        rgb = int(self.background_color if color is None else color) & WHITE
        self._columns.fill(int.from_bytes(rgb.to_bytes(3) + b"\xff", "little"))

    def set_image(self, img: Any) -> None:
        """Replaces all that was drawn by a field or an array with the canvas's resolution."""
        image = as_image(img)
        if (res := image.shape[:2]) != self.res:
            raise ValueError(f"the image has resolution {res}, but the GUI has {self.res}")
        _raster.pack_pixels(self._last_image, image, False)
        self._pixels[...] = self._last_image

    def get_image(self) -> NDArray[np.float32]:
        """What was drawn, as red, green, blue and opacity from 0 to 1."""
        self._last_image[...] = self._pixels
        return as_floats(self._last_image)

    def circle(self, pos: Any, color: int = WHITE, radius: float = 1) -> None:
        _raster.draw_one(self._columns, int(color), radius, pos[0], pos[1])

    def line(self, begin: Any, end: Any, radius: float = 1, color: int = WHITE) -> None:
        _raster.draw_one(self._columns, int(color), radius, begin[0], begin[1], end[0], end[1])

    def triangle(self, a: Any, b: Any, c: Any, color: int = WHITE) -> None:
        _raster.draw_one(self._columns, int(color), 1, a[0], a[1], b[0], b[1], c[0], c[1])

    def arrow(
        self, orig: Any, direction: Any, radius: float = 1, color: int = WHITE, **tip: float
    ) -> None:
        self.arrows([(orig[0], orig[1])], [(direction[0], direction[1])], radius, color, **tip)

    def rect(self, topleft: Any, bottomright: Any, radius: float = 1, color: int = WHITE) -> None:
        """Draws the outline."""
        for corner in (bottomright[0], topleft[1]), (topleft[0], bottomright[1]):
            self.line(topleft, corner, radius, color)
            self.line(corner, bottomright, radius, color)

    def _shapes(self, corners: list[Any], radius: Any, color: Any) -> None:
        points = [_points(each) for each in corners]
        count = len(points[0])
        if any(len(each) != count for each in points):
            raise ValueError(f"the arrays of positions differ in length: {[*map(len, points)]}")
        colors, radii = _for_each("color", color, count), _for_each("radius", radius, count)
        _raster.draw_many(self._columns, count, colors, radii, *points)

    def circles(
        self,
        pos: Any,
        radius: Any = 1,
        color: Any = WHITE,
        palette: Any = None,
        palette_indices: Any = None,
    ) -> None:
        if (palette is None) != (palette_indices is None):
            raise ValueError("palette and palette_indices must be given together")
        if palette is not None:
            color = as_array(palette)[as_array(palette_indices).astype(np.intp)]
        self._shapes([pos], radius, color)

    def lines(self, begin: Any, end: Any, radius: Any = 1, color: Any = WHITE) -> None:
        self._shapes([begin, end], radius, color)

    def triangles(self, a: Any, b: Any, c: Any, color: Any = WHITE) -> None:
        self._shapes([a, b, c], 1, color)

    def arrows(
        self,
        orig: Any,
        direction: Any,
        radius: Any = 1,
        color: Any = WHITE,
        *,
        tip_scale: float = 0.2,
        angle: float = 45,
    ) -> None:
        """Each barb is `tip_scale` of the shaft's length, at `angle` degrees to it."""
        shafts = _points(direction)
        tips = _points(orig) + shafts
        self.lines(orig, tips, radius, color)
        for barbs in barbs_of(shafts, tip_scale, angle):
            self.lines(tips, tips + barbs, radius, color)

    def text(self, content: str, pos: Any, font_size: float = 15, color: int = WHITE) -> None:
        """`pos` is the top left corner of the text."""
        start, top = float(pos[0]) * self.res[0], float(pos[1]) * self.res[1]
        if not math.hypot(start, top) < 2**31:
            return
        for row, line in enumerate(content.split("\n")):
            x, y = start, round(top - row * font_size)
            for letter in line:
                mask, height, left, bottom, advance = _glyph(letter, font_size)
                _raster.draw_mask(
                    self._columns, int(color), mask, height, round(x) + left, y + bottom
                )
                x += advance

    def point_field(self, radius: Any, color: Any = WHITE, bound: float = 0.5) -> None:
        """A grid of circles, with a radius for each."""
        radii = as_array(radius)
        if radii.ndim != 2:
            raise ValueError(f"point_field needs radii of shape (w, h), not {radii.shape}")
        self.circles(_centres(radii.shape, bound), radii.ravel(), color)

    def arrow_field(
        self, direction: Any, radius: Any = 1, color: Any = WHITE, bound: float = 0.5, **tip: float
    ) -> None:
        """A grid of arrows, with a direction for each."""
        shafts = as_array(direction)
        if shafts.shape[2:] != (2,):
            raise ValueError(f"arrow_field needs directions of shape (w, h, 2), not {shafts.shape}")
        self.arrows(_centres(shafts.shape, bound), shafts.reshape(-1, 2), radius, color, **tip)

    def vector_field(self, vector_field: Any, arrow_spacing: int = 5, color: Any = WHITE) -> None:
        """An arrow for every few elements. The field's longest would span a tenth of the canvas."""
        shafts = arrows_of(vector_field, arrow_spacing, 0.1)
        origins = grid_of(*(np.arange(0, n, arrow_spacing) / n for n in shafts.shape[:2]))
        self.arrows(origins, shafts[::arrow_spacing, ::arrow_spacing].reshape(-1, 2), 1, color)

    def contour(self, scalar_field: Any, normalize: bool = False) -> None:
        """Fills the canvas with colours for the values from 0 to 1, or for their whole range."""
        values = _resampled(plane_of(scalar_field), self.res)
        self.set_image(color_mapped(stretched(values) if normalize else values))
