"""Draws shapes. Positions run from (0, 0) at the bottom left to (1, 1); sizes are in pixels."""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from .images import as_array, from_image, to_image

WHITE = 0xFFFFFF

# Pillow's edges are jagged, so shapes are drawn this many times too large and then reduced.
SCALE = 2

# From this many equal small discs on, NumPy is faster than a call of Pillow for each.
MANY_DISCS, SMALL_RADIUS = 500, 4 * SCALE

# Pillow's time grows with a shape's size, and a simulation that has blown up has huge ones. So
# a line or a triangle that reaches this far is clipped first.
FARTHEST = 2**15

Outline = list[list[float]]

_font = functools.lru_cache(ImageFont.load_default)


def _for_each(name: str, value: Any, count: int) -> NDArray[Any]:
    array = as_array(value)
    if array.shape not in ((), (count,)):
        raise ValueError(f"{name} must be one number or {count} of them, not shape {array.shape}")
    return np.broadcast_to(array, count)


def _inks(color: Any, count: int) -> NDArray[np.uint32]:
    """Opaque colours in Pillow's order, which has red in the lowest byte."""
    colors = _for_each("color", color, count).astype(np.uint32)
    return np.asarray(colors << 8 | 255, np.uint32).byteswap()


def _points(value: Any) -> NDArray[np.float64]:
    array = as_array(value).astype(np.float64)
    if array.size and (array.ndim != 2 or array.shape[1] != 2):
        raise ValueError(f"positions must have shape (n, 2), not {array.shape}")
    return array.reshape(-1, 2)


def _one(point: Any) -> list[tuple[float, float]]:
    return [(point[0], point[1])]


def _clipped(points: Outline, axis: int, side: int, limit: float) -> Outline:
    """The part of a polygon in which `side` times a coordinate is within the limit."""
    kept = []
    for p, q in zip(points, points[1:] + points[:1], strict=True):
        is_in, next_is_in = side * p[axis] <= limit, side * q[axis] <= limit
        if is_in:
            kept.append(p)
        if is_in != next_is_in:
            near, far = (p, q) if is_in else (q, p)
            share = (side * limit - near[axis]) / (far[axis] - near[axis])
            crossing = [a + share * (b - a) for a, b in zip(near, far, strict=True)]
            crossing[axis] = side * limit
            kept.append(crossing)
    return kept


class Canvas:
    def __init__(self, res: tuple[int, int], background_color: int) -> None:
        self.res = res
        self.background_color = background_color
        self.clear()

    def clear(self, color: int | None = None) -> None:
        ink = _inks(self.background_color if color is None else color, 1)
        self._image = Image.new("RGB", self.res, int(ink[0]))

    def set_image(self, img: Any) -> None:
        """Replaces all that was drawn by a field or an array with the canvas's resolution."""
        image = to_image(img)
        if image.size != self.res:
            raise ValueError(f"the image has resolution {image.size}, but the GUI has {self.res}")
        self._image = image.convert("RGB")

    def get_image(self) -> NDArray[np.float32]:
        """What was drawn, as red, green, blue and opacity from 0 to 1."""
        return np.asarray(from_image(self._finished().convert("RGBA")) / 255, np.float32)

    def _finished(self) -> Image.Image:
        return self._image if self._image.size == self.res else self._image.reduce(SCALE)

    def _pen(self) -> ImageDraw.ImageDraw:
        if self._image.size == self.res:
            size = (self.res[0] * SCALE, self.res[1] * SCALE)
            self._image = self._image.resize(size, Image.Resampling.NEAREST)
        return ImageDraw.Draw(self._image)

    def _shapes(
        self, corners: list[Any], radius: Any, color: Any
    ) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.uint32]]:
        """The corners in pixels, the radius and the ink of each shape that can be drawn."""
        points = [_points(each) for each in corners]
        if len({len(each) for each in points}) > 1:
            raise ValueError(f"the arrays of positions differ in length: {[*map(len, points)]}")
        pixels = (np.stack(points, axis=1) - (0, 1)) * self.res * (SCALE, -SCALE)
        radii = _for_each("radius", radius, len(pixels)) * np.float64(SCALE)
        reach = FARTHEST if len(corners) == 1 else np.inf
        sane = (np.abs(pixels) < reach).all(axis=(1, 2)) & (radii > 0) & (radii < FARTHEST)
        return pixels[sane], radii[sane], _inks(color, len(pixels))[sane]

    def _outlines(
        self, corners: list[Any], radius: Any, color: Any
    ) -> Iterator[tuple[Outline, float, int]]:
        """As `_shapes`, one at a time, and with those that reach far cut off near the canvas."""
        pixels, radii, inks = self._shapes(corners, radius, color)
        are_far = (np.abs(pixels) >= FARTHEST).any(axis=(1, 2))
        columns = (each.tolist() for each in (pixels, radii, inks, are_far))
        for points, r, ink, is_far in zip(*columns, strict=True):
            if is_far:
                for axis, side in itertools.product((0, 1), (-1, 1)):
                    points = _clipped(points, axis, side, SCALE * max(self.res) + r)
            if len(points) > 1:
                yield points, r, ink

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
        centres, radii, inks = self._shapes([pos], radius, color)
        pen = self._pen()
        if len(radii) >= MANY_DISCS and radii.min() == radii.max() <= SMALL_RADIUS:
            self._stamp_discs(centres[:, 0], radii[0], inks)
            return
        for ((x, y),), r, ink in zip(centres.tolist(), radii.tolist(), inks.tolist(), strict=True):
            _disc(pen, x, y, r, ink)

    def _stamp_discs(self, centres: NDArray[Any], radius: float, inks: NDArray[Any]) -> None:
        reach = math.ceil(radius)
        margin = 2 * reach  # So that a disc at the edge needs no clipping.
        width, height = (extent + 2 * margin for extent in self._image.size)
        x, y = centres.round().astype(np.intp).T + margin
        seen = (x >= reach) & (x < width - reach) & (y >= reach) & (y < height - reach)
        down, across = np.mgrid[-reach:reach, -reach:reach]
        disc = (down * width + across)[np.hypot(down + 0.5, across + 0.5) <= max(radius, 0.75)]
        pixels = np.zeros(width * height, np.uint32)
        pixels[(y * width + x)[seen, None] + disc] = inks[seen, None]
        layer = Image.fromarray(pixels.view(np.uint8).reshape(height, width, 4))
        self._image.paste(layer, (-margin, -margin), layer)

    def lines(self, begin: Any, end: Any, radius: Any = 1, color: Any = WHITE) -> None:
        pen = self._pen()
        for points, r, ink in self._outlines([begin, end], radius, color):
            ends = points if len(points) == 2 else [min(points), max(points)]
            pen.line([*ends[0], *ends[1]], ink, max(1, round(2 * r - 1)))
            for x, y in ends if r > SCALE else ():
                _disc(pen, x, y, r - 0.5, ink)

    def triangles(self, a: Any, b: Any, c: Any, color: Any = WHITE) -> None:
        pen = self._pen()
        for points, _, ink in self._outlines([a, b, c], 1, color):
            pen.polygon(points, ink)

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
        shaft = _points(direction)
        tip = _points(orig) + shaft
        self.lines(orig, tip, radius, color)
        cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
        for side in (sin, -sin):
            barb = tip_scale * shaft @ np.array([[cos, side], [-side, cos]])
            self.lines(tip, tip - barb, radius, color)

    def circle(self, pos: Any, color: int = WHITE, radius: float = 1) -> None:
        self.circles(_one(pos), radius, color)

    def line(self, begin: Any, end: Any, radius: float = 1, color: int = WHITE) -> None:
        self.lines(_one(begin), _one(end), radius, color)

    def triangle(self, a: Any, b: Any, c: Any, color: int = WHITE) -> None:
        self.triangles(_one(a), _one(b), _one(c), color)

    def arrow(
        self, orig: Any, direction: Any, radius: float = 1, color: int = WHITE, **tip: float
    ) -> None:
        self.arrows(_one(orig), _one(direction), radius, color, **tip)

    def rect(self, topleft: Any, bottomright: Any, radius: float = 1, color: int = WHITE) -> None:
        """Draws the outline."""
        (left, top), (right, bottom) = _one(topleft) + _one(bottomright)
        corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
        self.lines(corners, corners[1:] + corners[:1], radius, color)

    def text(self, content: str, pos: Any, font_size: float = 15, color: int = WHITE) -> None:
        """`pos` is the top left corner of the text."""
        corners, _, inks = self._shapes([_one(pos)], 1, color)
        font = _font(0.85 * font_size * SCALE)  # Taichi's size is that of a line, not of a letter.
        for ((x, y),), ink in zip(corners.tolist(), inks.tolist(), strict=True):
            self._pen().text((x, y), content, ink, font)


def _disc(pen: ImageDraw.ImageDraw, x: float, y: float, radius: float, ink: int) -> None:
    reach = max(radius - 0.5, 0.5)  # Pillow counts the pixels at both ends.
    pen.ellipse((x - reach, y - reach, x + reach, y + reach), ink)
