"""Images as arrays, which are indexed [x, y, channel] with y upwards.

A packed image is indexed [x, y], and each word holds the bytes red, green, blue and opacity.
"""

import importlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _raster

Packed = NDArray[np.uint32]

# Every fifteenth colour of the map "plasma", which is in the public domain.
PLASMA = """0D0887 2F0596 4903A0 6100A7 7801A8 8E0CA4 A21D9A B42E8D C43E7F
    D24F71 DE6164 E97257 F3854B F99A3E FDAF31 FDC627 F8DF25 F0F921"""


def as_array(value: Any) -> NDArray[Any]:
    """The elements of a field or of anything like an array. They may not be a copy."""
    needs_copy = hasattr(value, "to_numpy") and not hasattr(value, "__array__")
    return np.asarray(value.to_numpy() if needs_copy else value)


def as_image(value: Any) -> NDArray[Any]:
    """An array of three axes, whose elements are bytes or floats."""
    array = as_array(value)
    if array.ndim == 2:
        array = array[..., None]
    if array.ndim == 4 and array.shape[3] == 1:
        array = array[..., 0]
    if array.ndim != 3 or not 1 <= array.shape[2] <= 4:
        raise ValueError(f"an image has shape (w, h) or (w, h, 1 to 4), not {array.shape}")
    if array.dtype in (np.uint8, np.float32, np.float64):
        return np.require(array, requirements="A")
    if array.dtype.kind == "u":
        return np.asarray(array >> 8 * (array.itemsize - 1), np.uint8)
    if array.dtype.kind not in "fb":
        raise ValueError(f"an image needs floats or unsigned integers, not {array.dtype}")
    return array.astype(np.float32)


def packed(image: NDArray[Any], keeps_opacity: bool = False) -> Packed:
    """One channel is grey; two are red and green; a fourth is opacity."""
    words = np.empty(image.shape[:2], np.uint32)
    _raster.pack_pixels(words, image, keeps_opacity)
    return words


def new_canvas(shape: tuple[int, int]) -> Packed:
    """An array to draw shapes on, which python/raster/raster.h describes."""
    return np.empty((shape[0], shape[1] + _raster.spare_pixels), np.uint32)


def as_floats(words: Packed) -> NDArray[np.float32]:
    """The four channels, from 0 to 1."""
    levels = np.ascontiguousarray(words).view(np.uint8).reshape(*words.shape, 4)
    return np.asarray(np.divide(levels, 255, dtype=np.float32))


def stretched(values: NDArray[Any]) -> NDArray[np.float64]:
    """Maps the least finite value to 0, and the greatest to 1."""
    values = values.astype(np.float64)
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
    return np.asarray((values - low) / (high - low or 1))


def plane_of(scalar_field: Any) -> NDArray[Any]:
    values = as_array(scalar_field)
    if values.ndim != 2 or not values.size:
        raise ValueError(f"contour needs a 2-D field of scalars, not shape {values.shape}")
    return values


def arrows_of(vector_field: Any, spacing: int, longest: float) -> NDArray[np.float64]:
    """The vectors of a 2-D field, scaled so that the longest finite one has the given length."""
    vectors = as_array(vector_field).astype(np.float64)
    if vectors.ndim != 3 or vectors.shape[2] != 2:
        raise ValueError(f"vector_field needs a 2-D field of 2-vectors, not shape {vectors.shape}")
    if spacing < 1:
        raise ValueError(f"arrow_spacing must be at least 1, not {spacing}")
    lengths = np.hypot(vectors[..., 0], vectors[..., 1])
    vectors[~np.isfinite(lengths)] = np.nan
    vectors *= longest / (lengths.max(initial=0, where=np.isfinite(lengths)) or 1)
    return vectors


def grid_of(x: NDArray[Any], y: NDArray[Any]) -> NDArray[np.float64]:
    """Each pair of coordinates as a row, with y changing fastest."""
    return np.stack(np.meshgrid(x, y, indexing="ij"), axis=-1).reshape(-1, 2)


def barbs_of(shafts: NDArray[Any], scale: float, degrees: float) -> list[NDArray[Any]]:
    """The two vectors that lead from each arrow's tip to the ends of its barbs."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return [-scale * shafts @ np.array([[cos, side], [-side, cos]]) for side in (sin, -sin)]


def color_mapped(values: NDArray[Any], name: str = "plasma") -> NDArray[np.uint8]:
    """An RGB image of values from 0 to 1, in which NaN is black. Other maps are Matplotlib's."""
    if name == "plasma":
        knots = np.frombuffer(bytes.fromhex(PLASMA), np.uint8).reshape(-1, 3)
        table = np.transpose([np.interp(range(256), range(0, 256, 15), each) for each in knots.T])
    else:
        color_map = importlib.import_module("matplotlib").colormaps[name]
        table = 255 * color_map(np.linspace(0, 1, 256))[:, :3]
    words = np.append(packed(table[None] / 255)[0], np.uint32(0))
    rows = np.where(np.isnan(values), 256, np.clip(values * np.float32(256), 0, 255))
    return words.take(rows.astype(np.intp)).view(np.uint8).reshape(*values.shape, 4)[..., :3]
