"""Colours as numbers of the form 0xRRGGBB."""

from typing import Any

import numpy as np


def rgb_to_hex(color: Any) -> Any:
    """Packs red, green and blue from 0 to 1. Each may be a number or an array."""
    red, green, blue = (
        np.clip(np.asarray(color[i]) * 255, 0, 255).astype(np.int32) for i in range(3)
    )
    return red << 16 | green << 8 | blue


def hex_to_rgb(color: Any) -> tuple[Any, Any, Any]:
    return (color >> 16 & 255) / 255, (color >> 8 & 255) / 255, (color & 255) / 255
