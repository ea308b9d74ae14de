"""Between Pillow's images and arrays, which are indexed [x, y, channel] with y upwards."""

import io
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _raster
from .pillow import Image
from .pixels import Packed, as_image, packed

MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


def upright(words: Packed, mode: str = "RGB") -> Image.Image:
    """Pillow's image of a packed one."""
    rows = np.empty(words.shape[::-1], np.uint32)
    _raster.transpose_pixels(rows[::-1], words, False)
    if mode == "L":
        return Image.fromarray(rows.astype(np.uint8))
    return Image.frombytes(mode, words.shape, rows.data, "raw", mode.ljust(4, "X"))


def to_image(value: Any) -> Image.Image:
    array = as_image(value)
    channels = array.shape[2]
    return upright(packed(array, keeps_opacity=True), MODES[3 if channels == 2 else channels])


def as_png(image: Image.Image) -> bytes:
    """For a notebook, where speed counts for more than size."""
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1)
    return file.getvalue()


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
