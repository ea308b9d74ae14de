"""Pillow, or an error that says how to get it."""

try:
    from PIL import Image, ImageDraw, ImageFont
except ImportError:
    raise ImportError("pictures need Pillow: pip install 'treadle[gui]'") from None

__all__ = ["Image", "ImageDraw", "ImageFont"]
