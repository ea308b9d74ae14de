"""What the windows of `ti.GUI` and `ti.ui` do alike: their size, pace and last frame."""

import operator
import os
import sys
import time
from typing import Any

import numpy as np

from .events import Inputs
from .notebook import in_notebook


def as_resolution(res: Any) -> tuple[int, int]:
    extents = [int(each) if isinstance(each, float) else each for each in np.ravel(res).tolist()]
    if len(extents) not in (1, 2) or min(extents) < 1:
        raise ValueError(f"res must be one positive number or two, not {res}")
    return operator.index(extents[0]), operator.index(extents[-1])


def report_no_window(who: str, error: Exception) -> None:
    if not in_notebook():
        print(f"treadle: {who} has no window, because: {error}", file=sys.stderr)


class Frames:
    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._left = int(os.environ.get("TREADLE_GUI_FRAMES") or 0)
        self._shown_at = 0.0

    def count(self) -> None:
        self._left -= 1
        if self._left == 0:
            self._inputs.close()

    def keep_pace(self, fps_limit: float | None) -> None:
        if fps_limit and (wait := self._shown_at + 1 / fps_limit - time.monotonic()) > 0:
            time.sleep(wait)
        self._shown_at = time.monotonic()
