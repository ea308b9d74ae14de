"""A window on the desktop, through rendercanvas and GLFW."""

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import glfw
import wgpu
from rendercanvas.glfw import GlfwCanvasGroup, GlfwRenderCanvas

from .._gui.events import Inputs
from .pipelines import COLOR_FORMAT, device, target_usage

if TYPE_CHECKING:
    from .overlay import Overlay

BUTTONS = {1: "LMB", 2: "RMB", 3: "MMB"}

# The keys that Taichi names otherwise than a browser does.
KEYS = {
    **{f"Arrow{way}": way for way in ("Up", "Down", "Left", "Right")},
    "Backspace": "BackSpace",
    "Enter": "Return",
}


def _start_glfw() -> None:
    """rendercanvas would go on after a failure, of which GLFW only warns."""
    with warnings.catch_warnings(action="ignore"):
        if not glfw.init():
            raise OSError("GLFW found no display")


class Screen(GlfwRenderCanvas):  # type: ignore[misc]
    """The program's own loop drives it, so it belongs to no event loop."""

    _rc_canvas_group = GlfwCanvasGroup(None)

    def __init__(
        self, name: str, res: tuple[int, int], pos: Any, vsync: bool, inputs: Inputs
    ) -> None:
        _start_glfw()
        super().__init__(title=name, size=res, vsync=vsync)
        self._inputs = inputs
        self._overlay: Overlay | None = None
        if (ratio := self.get_pixel_ratio()) != 1:  # `res` counts the screen's own pixels.
            self.set_logical_size(*((extent + 0.5) / ratio for extent in res))
        if glfw.get_platform() != glfw.PLATFORM_WAYLAND:  # There, no program places its window.
            glfw.set_window_pos(self._window, *map(int, pos))
        self._context = self.get_wgpu_context()
        self._context.configure(device=device(), format=COLOR_FORMAT, usage=target_usage())
        self.add_event_handler(self._on_event, "*")
        self.poll()

    def poll(self, overlay: "Overlay | None" = None) -> None:
        self._overlay = overlay
        if not self.get_closed():
            self._process_events()

    def present(self, render: Callable[[Any], None]) -> None:
        """rendercanvas would only log an error of `render`, so that runs before it is asked."""
        if not self.get_closed() and min(self.get_physical_size()) > 0:
            try:
                render(self._context.get_current_texture())
            except wgpu.DrawCancelled:  # The window is out of sight.
                return
            self.force_draw()

    def _on_event(self, event: dict[str, Any]) -> None:
        kind, inputs = event["event_type"], self._inputs
        change = inputs.press if kind.endswith("_down") else inputs.release
        if kind == "close":
            inputs.closed = True
        if kind in ("pointer_move", "pointer_down", "pointer_up"):
            width, height = self.get_logical_size()
            inputs.cursor = event["x"] / (width or 1), 1 - event["y"] / (height or 1)
        if kind in ("pointer_down", "pointer_up") and event["button"] in BUTTONS:
            change(BUTTONS[event["button"]])
        if kind in ("key_down", "key_up"):
            key = event["key"]
            change(key.lower() if len(key) == 1 else KEYS.get(key, key))
        if self._overlay:
            self._overlay.hear(event, self.get_pixel_ratio())
