"""A window's context of Dear ImGui. Its import is large, and so waits for the first widget."""

import time
import weakref
from typing import Any

from imgui_bundle import imgui
from wgpu.utils.imgui import ImguiRenderer, ImguiWgpuBackend

from .pipelines import COLOR_FORMAT, device

# With these held, a letter is a command to a widget into which a number is being typed.
LETTERS = {letter: getattr(imgui.Key, letter) for letter in "acvxyz"}


class Overlay:
    def __init__(self) -> None:
        self._context = imgui.create_context()
        weakref.finalize(self, imgui.destroy_context, self._context)
        imgui.set_current_context(self._context)
        self._backend: Any = ImguiWgpuBackend(device(), COLOR_FORMAT)
        self._io = self._backend.io
        self._io.config_debug_highlight_id_conflicts = False  # Two labels may be alike.
        self._started_at = time.perf_counter()
        self._is_open = self.is_in_frame = self._is_listening = False
        self.open_windows = 0

    def enter(self, size: tuple[int, int]) -> Any:
        """Makes the module `imgui` ready for a widget of this window, and returns it."""
        imgui.set_current_context(self._context)
        if not self._is_open:
            now = time.perf_counter()
            self._io.display_size, self._io.delta_time = size, max(now - self._started_at, 1e-6)
            imgui.new_frame()
            self._started_at = now
            self._is_open = self.is_in_frame = self._is_listening = True
        return imgui

    def _close(self) -> None:
        imgui.set_current_context(self._context)
        if self._is_open:
            for _ in range(self.open_windows):
                imgui.end()
            self._is_open, self.open_windows = False, 0
            imgui.render()

    def record(self, commands: Any) -> None:
        self._close()
        self._backend.render(imgui.get_draw_data(), commands)

    def end_frame(self) -> None:
        """Only a frame with widgets takes events, so those of other frames would pile up."""
        self._close()
        self._is_listening, self.is_in_frame = self.is_in_frame, False

    def hear(self, event: dict[str, Any], pixel_ratio: float) -> None:
        kind, io = event["event_type"], self._io
        if not self._is_listening:
            return
        if kind == "pointer_move":
            io.add_mouse_pos_event(event["x"] * pixel_ratio, event["y"] * pixel_ratio)
        elif kind in ("pointer_down", "pointer_up") and 1 <= event["button"] <= 3:
            io.add_mouse_button_event(event["button"] - 1, kind == "pointer_down")
        elif kind == "wheel":
            io.add_mouse_wheel_event(event["dx"] / 100, -event["dy"] / 100)
        elif kind == "char":
            io.add_input_characters_utf8(event["data"])
        elif kind in ("key_down", "key_up"):
            for keys in ImguiRenderer.KEY_MAP_MOD, ImguiRenderer.KEY_MAP, LETTERS:
                if event["key"] in keys:
                    io.add_key_event(keys[event["key"]], kind == "key_down")
