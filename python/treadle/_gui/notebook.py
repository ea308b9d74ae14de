"""Pictures among the outputs of a notebook's cell. IPython is never imported unless it runs."""

import importlib.util
import sys
from typing import Any

import numpy as np

from .pixels import as_array, stretched

# A field is shown at least this large, and by no more elements than this along an axis.
LEAST_SIDE, MOST_SIDE = 256, 2048


def _shell() -> Any:
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def in_notebook() -> bool:
    """IPython in a terminal shows only text."""
    shell = _shell()
    return shell is not None and "image/png" in shell.display_formatter.active_types


class Inline:
    """One output in each cell, in which each picture replaces the last."""

    def __init__(self) -> None:
        self._output: Any = None
        self._cell = None

    def show(self, png: bytes) -> None:
        display = importlib.import_module("IPython.display")
        picture, cell = display.Image(png, format="png"), _shell().execution_count
        if self._output is not None and cell == self._cell:
            self._output.update(picture)
        else:
            self._output, self._cell = display.display(picture, display_id=True), cell


def picture_of(field: Any) -> tuple[dict[str, bytes], dict[str, Any]] | None:
    """The data and metadata that show a field of two axes, if Pillow is there to make them."""
    if len(field.shape) != 2 or 0 in field.shape or field.m > 1 or field.n > 4:
        return None
    if not importlib.util.find_spec("PIL"):
        return None
    from .images import as_png, to_image

    step = -(-max(field.shape) // MOST_SIDE)
    values = as_array(field)[::step, ::step]
    is_in_range = values.dtype.kind in "fb" and not ((values < 0) | (values > 1)).any()
    is_colors = values.dtype == np.uint8 and values.ndim == 3
    image = to_image(values if is_in_range or is_colors else stretched(values))
    zoom = -(-LEAST_SIDE // max(image.size))
    size = {"width": zoom * image.width, "height": zoom * image.height}
    return {"image/png": as_png(image)}, {"image/png": size}
