"""`ti.GUI` and `ti.tools`: pictures on Pillow, and a window on Tk. Imported only on use."""

try:
    import PIL  # noqa: F401
except ImportError:
    raise ImportError("ti.GUI and ti.tools need Pillow: pip install 'treadle[gui]'") from None
