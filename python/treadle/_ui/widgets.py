"""`ti.ui.Gui`: widgets, which are listed again at each frame and return their new values."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

from . import draws
from .extra import needs_extra
from .frame import Frame

if TYPE_CHECKING:
    from .overlay import Overlay


class Gui:
    """docs/ui.md describes it."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._overlay: Overlay | None = None

    def _imgui(self) -> Any:
        self._frame.change()
        if not self._overlay:
            with needs_extra():
                from .overlay import Overlay
            self._overlay = Overlay()
            self._frame.at_end.append(self._overlay.end_frame)
        return self._overlay.enter(self._frame.size)

    @contextlib.contextmanager
    def sub_window(
        self, name: str, x: float, y: float, width: float, height: float
    ) -> Iterator[Self]:
        self.begin(name, x, y, width, height)
        try:
            yield self
        finally:
            self.end()

    def begin(self, name: str, x: float, y: float, width: float, height: float) -> None:
        """The place and size are shares of the window's, from its top left corner."""
        imgui, (across, down) = self._imgui(), self._frame.size
        imgui.set_next_window_pos((x * across, y * down), imgui.Cond_.once)
        imgui.set_next_window_size((width * across, height * down), imgui.Cond_.once)
        imgui.begin(_label(name))
        assert self._overlay
        self._overlay.open_windows += 1

    def end(self) -> None:
        if not self._overlay or not self._overlay.open_windows:
            raise RuntimeError("end() needs a begin() before it, in the same frame")
        self._imgui().end()
        self._overlay.open_windows -= 1

    def text(self, text: str, color: Any = None) -> None:
        imgui = self._imgui()
        if color is None:
            imgui.text(text)
        else:
            imgui.text_colored((*draws.numbers("color", color, (3,))[0].tolist(), 1), text)

    def checkbox(self, text: str, old_value: bool) -> bool:
        return bool(self._imgui().checkbox(_label(text), bool(old_value))[1])

    def slider_int(self, text: str, old_value: int, minimum: int, maximum: int) -> int:
        limits = int(minimum), int(maximum)
        return int(self._imgui().slider_int(_label(text), int(old_value), *limits)[1])

    def slider_float(self, text: str, old_value: float, minimum: float, maximum: float) -> float:
        """A value that the user has not changed keeps all its digits."""
        limits = float(minimum), float(maximum)
        has_changed, value = self._imgui().slider_float(_label(text), float(old_value), *limits)
        return float(value if has_changed else old_value)

    def color_edit_3(self, text: str, old_value: Any) -> tuple[float, float, float]:
        old = draws.numbers("old_value", old_value, (3,))[0].tolist()
        has_changed, value = self._imgui().color_edit3(_label(text), old)
        red, green, blue = (float((value if has_changed else old_value)[i]) for i in range(3))
        return red, green, blue

    def button(self, text: str) -> bool:
        return bool(self._imgui().button(_label(text)))


def _label(text: str) -> str:
    """ImGui knows a widget by its label, and so refuses an empty one. It shows nothing after ##."""
    return text or "##"
