"""`ti.ui`, as far as a program that opens no window needs it: for annotations and key tables."""

import enum

from ._unsupported import refused_class

Window = refused_class("ti.ui.Window")
Canvas = refused_class("ti.ui.Canvas")
Scene = refused_class("ti.ui.Scene")
Camera = refused_class("ti.ui.Camera")
Gui = refused_class("ti.ui.Gui")
make_camera = refused_class("ti.ui.make_camera")
check_ggui_availability = refused_class("ti.ui.check_ggui_availability")

ProjectionMode = enum.Enum("ProjectionMode", ["Perspective", "Orthogonal"])

PRESS, RELEASE = "Press", "Release"
LMB, MMB, RMB = "LMB", "MMB", "RMB"
LEFT, RIGHT, UP, DOWN = "Left", "Right", "Up", "Down"
ALT, CTRL, SHIFT, CAPSLOCK = "Alt", "Control", "Shift", "CapsLock"
BACKSPACE, ESCAPE, RETURN, SPACE, TAB = "BackSpace", "Escape", "Return", " ", "Tab"
