"""Between Pillow's images and arrays, which are indexed [x, y, channel] with y upwards."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


def as_array(value: Any) -> NDArray[Any]:
    return np.asarray(value.to_numpy() if hasattr(value, "to_numpy") else value)


def _as_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    if array.dtype.kind == "u":
        return np.asarray(array >> 8 * (array.itemsize - 1), np.uint8)
    if array.dtype.kind not in "fb":
        raise ValueError(f"an image needs floats or unsigned integers, not {array.dtype}")
    levels = np.fmax(array, 0, dtype=np.float32)  # Unlike clip, this makes NaN black.
    np.minimum(levels, 1, out=levels)
    levels *= 255
    levels += 0.5
    return np.asarray(levels, np.uint8)


def to_image(value: Any) -> Image.Image:
    """One channel is grey; two are red and green; a fourth is opacity."""
    array = as_array(value)
    if array.ndim == 2:
        array = array[..., None]
    if array.ndim != 3 or not 1 <= array.shape[2] <= 4:
        raise ValueError(f"an image has shape (w, h) or (w, h, 1 to 4), not {array.shape}")
    pixels = _as_bytes(array)
    if pixels.shape[2] == 2:
        pixels = np.pad(pixels, ((0, 0), (0, 0), (0, 1)))
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    return image.transpose(Image.Transpose.ROTATE_90)


def from_image(image: Image.Image) -> NDArray[np.uint8]:
    return np.atleast_3d(np.array(image.transpose(Image.Transpose.ROTATE_270)))


def read_image(filename: str | os.PathLike[str], channels: int) -> Image.Image:
    if channels and channels not in MODES:
        raise ValueError(f"channels must be from 0 to 4, not {channels}")
    with Image.open(filename) as file:
        image: Image.Image = file
        if image.mode.startswith("I"):  # Sixteen bits of grey, which `convert` would clip.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        colors = 1 if Image.getmodebase(image.mode) == "L" else 3
        return image.convert(MODES[channels or colors + image.has_transparency_data])
