"""A draw is what one call of a canvas or a scene leaves for the renderer.

It holds copies, since a kernel may change a field before the frame is shown.
"""

import dataclasses
import operator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._gui.pixels import Packed, as_array

Floats = NDArray[np.float32]
Indices = NDArray[np.uint32]

GREY = (0.5, 0.5, 0.5)


class View(NamedTuple):
    """The matrices act on columns. Each light is a place and a colour."""

    to_eye: NDArray[Any]
    projection: NDArray[Any]
    ambient: Any = (0, 0, 0)
    lights: tuple[Any, ...] = ()


# The canvas runs from 0 to 1, and the screen from -1 to 1.
FLAT = View(np.eye(4), np.array([[2, 0, 0, -1], [0, 2, 0, -1], [0, 0, 0, 0], [0, 0, 0, 1]]))


@dataclasses.dataclass
class Draw:
    """`shader` is an entry point of shaders.wgsl, and the arrays are its attributes, in order.

    An array has a row for each vertex or instance, or one row for all. If a row is a matrix, each
    of its own rows is an attribute. A scene's draw has no view until a canvas is given the scene.
    """

    shader: str
    view: View | None
    for_vertices: list[Floats]
    for_instances: list[Floats]
    vertices: int
    instances: int = 1
    topology: str = "triangle-strip"
    indices: Indices | None = None
    image: Packed | None = None
    is_two_sided: bool = False
    is_translucent: bool = False


def numbers(name: str, value: Any, counts: tuple[int, ...]) -> Floats:
    """One vector, as an array of one row."""
    array = np.array(as_array(value), np.float32).reshape(1, -1)
    if array.size not in counts:
        raise ValueError(f"{name} must have {' or '.join(map(str, counts))} numbers, not {value}")
    return array


def vectors(name: str, value: Any, widths: tuple[int, ...], least: int = 0) -> Floats:
    """A copy of a 1-D field of vectors, of which there must be at least so many."""
    array = as_array(value)
    if array.ndim == 1 and 1 in widths:
        array = array[:, None]
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim != 2 or array.shape[1] not in widths or array.dtype.kind not in "fiu":
        wanted = " or ".join("(n,)" if width == 1 else f"(n, {width})" for width in widths)
        raise ValueError(f"{name} must be numbers of shape {wanted}, not {np.shape(array)}")
    if len(array) < least:
        raise ValueError(f"{name} has {len(array)} elements, but {least} are needed")
    if array.flags.c_contiguous:
        return array.astype(np.float32)
    copy = np.empty(array.shape, np.float32)
    for component in range(array.shape[1]):  # Or NumPy's inner loop would be over these few.
        copy[:, component] = array[:, component]
    return copy


def colors_of(color: Any, per_vertex_color: Any, count: int) -> Floats:
    if per_vertex_color is None:
        return numbers("color", color, (3, 4))
    return vectors("per_vertex_color", per_vertex_color, (3, 4), count)[:count]


def radii_of(radius: Any, per_vertex_radius: Any, count: int) -> Floats:
    if per_vertex_radius is None:
        return numbers("radius", radius, (1,))
    return vectors("per_vertex_radius", per_vertex_radius, (1,), count)[:count]


def part(name: str, offset: int, count: int | None, total: int) -> slice:
    """The elements that `NAME_offset` and `NAME_count` choose. Those past the end are left out."""
    start = operator.index(offset)
    length = total if count is None else operator.index(count)
    if start < 0 or length < 0:
        raise ValueError(f"{name}_offset and {name}_count cannot be negative: {offset}, {count}")
    return slice(min(start, total), min(start + length, total))


class Corners:
    """Which vertices make the lines or triangles of a draw."""

    def __init__(
        self,
        sides: int,
        total: int,
        indices: Any,
        vertex_offset: int = 0,
        vertex_count: int | None = None,
        index_offset: int = 0,
        index_count: int | None = None,
    ) -> None:
        if indices is None:
            listed, drawn = np.arange(total), part("vertex", vertex_offset, vertex_count, total)
        else:
            listed = as_array(indices).ravel()
            if listed.dtype.kind not in "iu":
                raise ValueError(f"indices must be integers, not {listed.dtype}")
            if vertex_offset:
                listed = listed.astype(np.int64) + operator.index(vertex_offset)
            drawn = part("index", index_offset, index_count, len(listed))
        drawn = slice(drawn.start, drawn.stop - (drawn.stop - drawn.start) % sides)
        for index in (listed[drawn].min(), listed[drawn].max()) if listed[drawn].size else ():
            if not 0 <= index < total:
                raise IndexError(f"indices name vertex {index}, but there are {total} vertices")
        words = listed.astype(np.uint32)
        self.drawn: Indices = words[drawn]
        self.all: Indices = words[drawn.start % sides :]


def by_shape(array: Floats, corners: Indices, sides: int) -> Floats:
    """An attribute of vertices as one of shapes, each of which has a row for each corner."""
    if len(array) == 1:
        return array.repeat(sides, axis=0)[None]
    return array.take(corners, axis=0).reshape(-1, sides, array.shape[1])


def lines(view: View | None, places: Floats, colors: Floats, ends: Indices, width: Any) -> Draw:
    """`width` is a number of pixels and a share of the height, which are added."""
    attributes = [by_shape(each, ends, 2) for each in (places, colors)]
    return Draw("lines", view, [], [*attributes, numbers("width", width, (2,))], 4, len(ends) // 2)
