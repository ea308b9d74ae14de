"""Replaces itself with treadle, in a worker whose parent imported treadle.as_taichi."""

import treadle.as_taichi  # noqa: F401
