"""`ti.GUI`: a canvas, shown frame by frame in a window or in files."""

import operator
import os
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._unsupported import refuse_member
from . import events
from .canvas import Canvas
from .events import Event, EventType, Inputs, WidgetValue

if TYPE_CHECKING:
    from .window import Window

# A program that tests `running` only now and then may show this many frames after the close.
FRAMES_AFTER_CLOSING = 5


def _open_window(name: str, res: tuple[int, int], full: bool, inputs: Inputs) -> "Window | None":
    try:
        from .window import Window

        return Window(name, res, full, inputs)
    except (ImportError, OSError) as error:
        print(f"treadle: ti.GUI has no window, because: {error}", file=sys.stderr)
        return None


class GUI(Canvas):
    """docs/pictures.md describes it. `fast_gui` has no effect: an image alone is always fast."""

    MOTION, PRESS, RELEASE = EventType.MOTION, EventType.PRESS, EventType.RELEASE
    SHIFT, CTRL, ALT = events.MODIFIERS
    EXIT, MOVE, WHEEL = events.EXIT, events.MOVE, events.WHEEL
    LMB, MMB, RMB = "LMB", "MMB", "RMB"
    UP, DOWN, LEFT, RIGHT = "Up", "Down", "Left", "Right"
    ESCAPE, RETURN, TAB, SPACE = "Escape", "Return", "Tab", " "
    BACKSPACE, CAPSLOCK = "BackSpace", "Caps_Lock"

    def __init__(
        self,
        name: str = "treadle",
        res: Any = 512,
        background_color: int = 0,
        show_gui: bool = True,
        fullscreen: bool = False,
        fast_gui: bool = False,
    ) -> None:
        width, height = map(operator.index, res if np.ndim(res) else (res, res))
        if min(width, height) < 1:
            raise ValueError(f"res must be positive, not {res}")
        super().__init__((width, height), background_color)
        self.name = name
        self.frame = 0
        self.fps_limit: float | None = 60
        self.event: Event | None = None
        self._inputs = Inputs()
        self._last_frame = int(os.environ.get("TREADLE_GUI_FRAMES") or 0)
        self._frames_since_closing = 0
        self._shown_at = 0.0
        self._window = _open_window(name, self.res, fullscreen, self._inputs) if show_gui else None

    if not TYPE_CHECKING:  # It would hide misspelt names from a type checker.
        Event, WidgetValue = events.Event, events.WidgetValue

        def __getattr__(self, name: str) -> Any:
            refuse_member(name, f"a GUI has no attribute '{name}'")

    @property
    def running(self) -> bool:
        return not self._inputs.closed

    @running.setter
    def running(self, running: bool) -> None:
        self._inputs.closed = not running

    def show(self, file: str | os.PathLike[str] | None = None) -> None:
        """Ends a frame: shows it, saves it if given a file, and clears the canvas."""
        self._frames_since_closing = 0 if self.running else self._frames_since_closing + 1
        if self._frames_since_closing > FRAMES_AFTER_CLOSING:
            raise RuntimeError(
                "the window was closed; loop with `while gui.running` to end quietly"
            )
        image = self._finished()
        if file:
            image.save(file)
        if self._window:
            self._keep_pace()
            self._window.show(image)
        self.frame += 1
        if self.frame == self._last_frame:
            self._inputs.close()
        self.clear()

    def _keep_pace(self) -> None:
        if self.fps_limit:
            time.sleep(max(0, self._shown_at + 1 / self.fps_limit - time.monotonic()))
        self._shown_at = time.monotonic()

    def close(self) -> None:
        if self._window:
            self._window.close()
        self._window = None
        self.running = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def get_events(self, *filters: Any) -> Iterator[Event]:
        """Takes the waiting events, and gives those that match."""
        while self._inputs.waiting:
            event = self._inputs.waiting.popleft()
            if event.matches(filters):
                yield event

    def get_event(self, *filters: Any) -> bool:
        """Takes events until one matches, and leaves that one in `event`."""
        for event in self.get_events(*filters):
            self.event = event
            return True
        return False

    def is_pressed(self, *keys: str) -> bool:
        return any(map(self._inputs.is_held, keys))

    def get_cursor_pos(self) -> tuple[float, float]:
        return self._inputs.cursor

    def slider(self, text: str, minimum: float, maximum: float, step: float = 1) -> WidgetValue:
        held = WidgetValue(float(minimum))
        if self._window:
            self._window.add_slider(text, minimum, maximum, step, held)
        return held

    def label(self, text: str) -> WidgetValue:
        held = WidgetValue(0.0)
        if self._window:
            self._window.add_label(text, held)
        return held

    def button(self, text: str, event_name: str | None = None) -> str:
        """Returns the key of the event that a click gives."""
        key = event_name or f"button {text}"
        if self._window:
            self._window.add_button(text, key)
        return key
