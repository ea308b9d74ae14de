"""Paints a canvas's draws on the host, for a driver with no GPU.

Such a driver takes ten times as long to set up a small triangle as it takes to fill it here.
"""

import numpy as np

from .. import _raster
from .._gui.pixels import Packed, new_canvas, packed
from .draws import Draw, by_shape


def _stretch(out: Packed, image: Packed) -> None:
    """Only whole columns are quick to mix, so one axis is stretched on each side of the turn."""
    height, width = out.shape
    if len(image) != width:
        narrow, image = image, np.empty((width, image.shape[1]), np.uint32)
        _raster.stretch_pixels(image, narrow)
    rows = out if image.shape[1] == height else np.empty((image.shape[1], width), np.uint32)
    _raster.transpose_pixels(rows[::-1], image, True)
    if rows is not out:
        _raster.stretch_pixels(out, rows)


class Painter:
    def __init__(self, size: tuple[int, int]) -> None:
        self.size = size
        self._canvas = new_canvas(size[::-1])

    def paint(self, background: tuple[float, float, float], draws: list[Draw]) -> Packed:
        """Returns the screen's rows from the top, with spare pixels at their ends."""
        if not draws or draws[0].image is None:
            self._canvas.fill(packed(np.array([[background[::-1]]]))[0, 0])
        for draw in draws:
            self._paint(draw)
        return self._canvas

    def _paint(self, draw: Draw) -> None:
        if draw.image is not None:
            _stretch(self._canvas[:, : self.size[0]], draw.image)
        elif draw.indices is not None:
            places, colors = (by_shape(each, draw.indices, 3) for each in draw.for_vertices)
            _raster.paint_shapes(self._canvas, 3, draw.vertices // 3, places, colors, 0)
        elif draw.shader == "lines":
            places, colors, width = draw.for_instances
            _raster.paint_shapes(self._canvas, 2, draw.instances, places, colors, width[0, 1])
        else:
            places, radii, colors = draw.for_instances
            _raster.paint_shapes(self._canvas, 1, draw.instances, places, colors, radii)
