"""`ti.ui.Canvas`: two dimensions, from (0, 0) at the bottom left to (1, 1) at the top right."""

from typing import Any

import numpy as np

from .._gui import pixels
from . import draws
from .draws import FLAT, GREY, Corners, Draw, Floats
from .frame import Frame
from .scene import Scene

# The barbs of the arrows of `vector_field`.
BARB_SCALE, BARB_DEGREES = 0.2, 30


def _places(name: str, value: Any) -> Floats:
    return draws.vectors(name, value, (2, 3))[:, :2]


class Canvas:
    """docs/ui.md describes it. Radii and widths are shares of the window's height."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame

    def set_background_color(self, color: Any) -> None:
        red, green, blue = draws.numbers("color", color, (3, 4))[0, :3].tolist()
        self._frame.change()
        self._frame.background = red, green, blue

    def set_image(self, img: Any) -> None:
        """Covers the window with a field or an array, stretched to fit."""
        image = pixels.as_image(img)
        if not image.size:
            raise ValueError(f"an image cannot be empty, but has shape {image.shape}")
        self._frame.add(Draw("image", FLAT, [], [], 4, image=pixels.packed(image)))

    def contour(
        self, scalar_field: Any, cmap_name: str = "plasma", normalize: bool = False
    ) -> None:
        """Covers the window with colours for the values from 0 to 1, or for their whole range."""
        values = pixels.plane_of(scalar_field)
        levels = pixels.stretched(values) if normalize else values
        self.set_image(pixels.color_mapped(levels, cmap_name))

    def triangles(
        self, vertices: Any, color: Any = GREY, indices: Any = None, per_vertex_color: Any = None
    ) -> None:
        places = _places("vertices", vertices)
        attributes = [places, draws.colors_of(color, per_vertex_color, len(places))[:, :3]]
        corners = Corners(3, len(places), indices).drawn
        draw = Draw("triangles", FLAT, attributes, [], len(corners), 1, "triangle-list", corners)
        self._frame.add(draw)

    def lines(
        self,
        vertices: Any,
        width: float,
        indices: Any = None,
        color: Any = GREY,
        per_vertex_color: Any = None,
    ) -> None:
        places = _places("vertices", vertices)
        colors = draws.colors_of(color, per_vertex_color, len(places))[:, :3]
        ends = Corners(2, len(places), indices).drawn
        self._frame.add(draws.lines(FLAT, places, colors, ends, (0, width)))

    def circles(
        self,
        centers: Any,
        radius: float,
        color: Any = GREY,
        per_vertex_color: Any = None,
        per_vertex_radius: Any = None,
    ) -> None:
        places = _places("centers", centers)
        radii = draws.radii_of(radius, per_vertex_radius, len(places))
        colors = draws.colors_of(color, per_vertex_color, len(places))[:, :3]
        self._frame.add(Draw("circles", FLAT, [], [places, radii, colors], 4, len(places)))

    def vector_field(
        self,
        vector_field: Any,
        arrow_spacing: int = 5,
        scale: float = 0.1,
        width: float = 0.002,
        color: Any = (0, 0, 0),
    ) -> None:
        """An arrow for every few elements, out to the edges. The longest would span `scale`."""
        vectors = pixels.arrows_of(vector_field, arrow_spacing, scale)
        if not vectors.size:
            return
        x, y = (np.r_[: n - n % arrow_spacing : arrow_spacing, n - 1] for n in vectors.shape[:2])
        origins = pixels.grid_of(x / max(x[-1], 1), y / max(y[-1], 1))
        shafts = vectors[np.ix_(x, y)].reshape(-1, 2)
        tips = origins + shafts
        left, right = pixels.barbs_of(shafts, BARB_SCALE, BARB_DEGREES)
        ends = np.stack([origins, tips, tips, tips + left, tips, tips + right], axis=1)
        self.lines(ends.reshape(-1, 2), width, color=color)

    def scene(self, scene: Scene) -> None:
        """Draws what the scene was given since the last such call, with its camera and lights."""
        if not isinstance(scene, Scene):
            raise TypeError(f"expected a ti.ui.Scene, not {type(scene).__name__}")
        scene._finish(self._frame)
