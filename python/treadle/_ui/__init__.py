"""The classes of `ti.ui`. Canvases and scenes list draws, which a window has wgpu render.

Annotations may name the classes, so the modules that need the extra are imported only on use.
"""
