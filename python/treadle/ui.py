"""`ti.ui`: windows with a canvas, a 3-D scene and widgets. Its classes are imported on use."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from ._unsupported import refuse_name

if TYPE_CHECKING:
    from ._ui.camera import Camera as Camera
    from ._ui.camera import ProjectionMode as ProjectionMode
    from ._ui.camera import make_camera as make_camera
    from ._ui.canvas import Canvas as Canvas
    from ._ui.scene import Scene as Scene
    from ._ui.widgets import Gui as Gui
    from ._ui.window import Window as Window
    from ._ui.window import check_ggui_availability as check_ggui_availability

PRESS, RELEASE = "Press", "Release"
LMB, MMB, RMB = "LMB", "MMB", "RMB"
LEFT, RIGHT, UP, DOWN = "Left", "Right", "Up", "Down"
ALT, CTRL, SHIFT, CAPSLOCK = "Alt", "Control", "Shift", "CapsLock"
BACKSPACE, ESCAPE, RETURN, SPACE, TAB = "BackSpace", "Escape", "Return", " ", "Tab"

_CONSTANTS = [name for name in globals() if name.isupper() and name != "TYPE_CHECKING"]
_HOMES = {
    "_colors": "hex_to_rgb rgb_to_hex",
    "_ui.camera": "Camera ProjectionMode euler_to_vec make_camera vec_to_euler",
    "_ui.canvas": "Canvas",
    "_ui.scene": "Scene",
    "_ui.widgets": "Gui",
    "_ui.window": "Window check_ggui_availability",
}

# Taichi spreads these names over submodules.
_SUBMODULES = "camera canvas constants gui imgui scene ui utils window".split()
_NAMES = [*_CONSTANTS, *" ".join(_HOMES.values()).split()]

if not TYPE_CHECKING:  # It would hide misspelt names from a type checker.
    __all__ = _NAMES

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(importlib.import_module(f"treadle.{home}"), name)
        if name == "GUI":
            return sys.modules["treadle"].GUI
        if name in _SUBMODULES:
            return sys.modules[__name__]
        refuse_name(f"ti.ui.{name}")
