"""`ti.ui.Scene`: particles, meshes and lines in three dimensions, with a camera and lights."""

import copy
from typing import Any

import numpy as np

from .. import _raster
from .._gui.pixels import as_array
from . import draws
from .camera import Camera
from .draws import GREY, Corners, Draw, Floats, View
from .frame import Frame

MOST_LIGHTS = 1024


def _places(name: str, value: Any) -> Floats:
    places = draws.vectors(name, value, (2, 3))
    return places if places.shape[1] == 3 else np.pad(places, ((0, 0), (0, 1)))


def _normals(given: Any, places: Floats, corners: Corners) -> Floats:
    """They come from the whole mesh, so that drawing a part of it does not change the shading."""
    if given is not None:
        return draws.vectors("normals", given, (3,), len(places))[: len(places)]
    normals = np.zeros_like(places)
    _raster.add_normals(normals, places, corners.all)
    return normals


def _matrices(transforms: Any) -> Floats:
    array = as_array(transforms)
    if array.shape[1:] != (4, 4):
        raise ValueError(f"transforms must have shape (n, 4, 4), not {array.shape}")
    return np.array(array, np.float32, order="C")


class Scene:
    """docs/ui.md describes it."""

    def __init__(self) -> None:
        self._camera = Camera()
        self._ambient = draws.numbers("color", (0.1, 0.1, 0.1), (3,))[0]
        self._lights: list[tuple[Floats, Floats]] = []
        self._draws: list[Draw] = []
        self._frame: Frame | None = None

    @classmethod
    def _of(cls, frame: Frame) -> "Scene":
        """A window's own scene, whose draws keep their places among those of the canvas."""
        scene = cls()
        scene._frame = frame
        frame.at_end += scene._draws.clear, scene._lights.clear
        return scene

    def _add(self, draw: Draw) -> None:
        if self._frame:
            self._frame.add(draw)
        self._draws.append(draw)

    def _finish(self, frame: Frame) -> None:
        frame.change()
        to_eye, (width, height) = self._camera._to_eye(), frame.size
        projection = self._camera._projection(width / height)
        view = View(to_eye, projection, self._ambient, tuple(self._lights))
        for draw in self._draws:
            draw.view = view
            if frame is not self._frame:
                frame.add(draw)
        self._draws.clear()
        self._lights.clear()

    def set_camera(self, camera: Camera) -> None:
        if not isinstance(camera, Camera):
            raise TypeError(f"expected a ti.ui.Camera, not {type(camera).__name__}")
        self._camera = copy.copy(camera)

    def ambient_light(self, color: Any) -> None:
        self._ambient = draws.numbers("color", color, (3,))[0]

    def point_light(self, pos: Any, color: Any) -> None:
        light = draws.numbers("pos", pos, (3,))[0], draws.numbers("color", color, (3,))[0]
        if self._frame:
            self._frame.change()
        if len(self._lights) == MOST_LIGHTS:
            raise ValueError(f"a scene has at most {MOST_LIGHTS} point lights")
        self._lights.append(light)

    def particles(
        self,
        centers: Any,
        radius: float,
        color: Any = GREY,
        per_vertex_color: Any = None,
        per_vertex_radius: Any = None,
        index_offset: int = 0,
        index_count: int | None = None,
    ) -> None:
        places = _places("centers", centers)
        rows = draws.part("index", index_offset, index_count, len(places))
        radii = draws.radii_of(radius, per_vertex_radius, rows.stop)
        colors = draws.colors_of(color, per_vertex_color, rows.stop)
        attributes = [each if len(each) == 1 else each[rows] for each in (places, radii, colors)]
        draw = Draw("particles", None, [], attributes, 3, rows.stop - rows.start, "triangle-list")
        draw.is_translucent = colors.shape[1] == 4
        self._add(draw)

    def lines(
        self,
        vertices: Any,
        width: float,
        indices: Any = None,
        color: Any = GREY,
        per_vertex_color: Any = None,
        vertex_offset: int = 0,
        vertex_count: int | None = None,
        index_offset: int = 0,
        index_count: int | None = None,
    ) -> None:
        """`width` is in pixels."""
        places = _places("vertices", vertices)
        colors = draws.colors_of(color, per_vertex_color, len(places))
        parts = vertex_offset, vertex_count, index_offset, index_count
        ends = Corners(2, len(places), indices, *parts).drawn
        self._add(draws.lines(None, places, colors, ends, (width, 0)))

    def mesh(
        self,
        vertices: Any,
        indices: Any = None,
        normals: Any = None,
        color: Any = GREY,
        per_vertex_color: Any = None,
        two_sided: bool = False,
        vertex_offset: int = 0,
        vertex_count: int | None = None,
        index_offset: int = 0,
        index_count: int | None = None,
        show_wireframe: bool = False,
    ) -> None:
        looks = normals, color, per_vertex_color, two_sided
        parts = vertex_offset, vertex_count, index_offset, index_count
        self.mesh_instance(vertices, indices, *looks, None, 0, None, *parts, show_wireframe)

    def mesh_instance(
        self,
        vertices: Any,
        indices: Any = None,
        normals: Any = None,
        color: Any = GREY,
        per_vertex_color: Any = None,
        two_sided: bool = False,
        transforms: Any = None,
        instance_offset: int = 0,
        instance_count: int | None = None,
        vertex_offset: int = 0,
        vertex_count: int | None = None,
        index_offset: int = 0,
        index_count: int | None = None,
        show_wireframe: bool = False,
    ) -> None:
        """Draws the mesh once for each of the transforms, which act on columns."""
        places = _places("vertices", vertices)
        parts = vertex_offset, vertex_count, index_offset, index_count
        corners = Corners(3, len(places), indices, *parts)
        colors = draws.colors_of(color, per_vertex_color, len(places))
        attributes = [places, _normals(normals, places, corners), colors]
        listed, topology = corners.drawn, "triangle-list"
        if show_wireframe:
            listed, topology = listed.reshape(-1, 3)[:, [0, 1, 1, 2, 2, 0]].ravel(), "line-list"
        draw = Draw("mesh", None, attributes, [], len(listed), 1, topology, listed)
        draw.is_two_sided, draw.is_translucent = bool(two_sided), colors.shape[1] == 4
        if transforms is not None:
            matrices = _matrices(transforms)
            matrices = matrices[
                draws.part("instance", instance_offset, instance_count, len(matrices))
            ]
            draw.shader, draw.for_instances, draw.instances = "instances", [matrices], len(matrices)
        self._add(draw)
