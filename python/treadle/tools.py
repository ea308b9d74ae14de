"""`ti.tools`: image, video and PLY files."""

import os
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._gui.gui import GUI
from ._gui.images import as_png, from_image, read_image, to_image
from ._gui.notebook import Inline, in_notebook
from ._gui.pixels import as_array
from ._gui.ply import PLYWriter
from ._gui.video import VideoManager
from ._unsupported import refuse_name

__all__ = ["PLYWriter", "VideoManager", "imread", "imresize", "imshow", "imwrite"]

# Taichi spreads these names over submodules.
image = np2ply = video = sys.modules[__name__]


def imwrite(img: Any, filename: str | os.PathLike[str]) -> None:
    """Saves a field or an array, in the format that the name's ending says."""
    image = to_image(img)
    if image.mode == "RGBA" and os.fspath(filename).lower().endswith((".jpg", ".jpeg")):
        image = image.convert("RGB")
    image.save(filename)


def imread(filename: str | os.PathLike[str], channels: int = 0) -> NDArray[np.uint8]:
    """Returns bytes of shape (w, h, channels). With 0, the file says how many channels."""
    return from_image(read_image(filename, channels))


def imresize(img: Any, w: int, h: int | None = None) -> NDArray[Any]:
    """Repeats or drops pixels. `h` is `w` unless given."""
    array, h = as_array(img), w if h is None else h
    columns, rows = np.arange(w) * array.shape[0] // w, np.arange(h) * array.shape[1] // h
    return np.asarray(array[np.ix_(columns, rows)])


def imshow(img: Any, title: str = "imshow") -> None:
    """Shows an image in a notebook, or else until Escape is pressed or its window is closed."""
    if in_notebook():
        Inline().show(as_png(to_image(img)))
        return
    array = as_array(img)
    with GUI(title, array.shape[:2]) as gui:
        while gui._window and not gui.get_event(gui.ESCAPE, gui.EXIT):
            gui.set_image(array)
            gui.show()


def __getattr__(name: str) -> Any:
    refuse_name(f"ti.tools.{name}")
