"""`ti.GUI`: a canvas, shown frame by frame in a window, in a notebook or in files."""

import os
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import NDArray

from . import events
from .canvas import Canvas
from .events import Event, EventType, Inputs, WidgetValue
from .frames import Frames, as_resolution, report_no_window
from .images import as_png, upright
from .notebook import Inline, in_notebook
from .pixels import Packed, as_floats

if TYPE_CHECKING:
    from .window import Window

# A program that tests `running` only now and then may show this many frames after the close.
FRAMES_AFTER_CLOSING = 5

POLL_SECONDS = 0.005


def _open_window(name: str, res: tuple[int, int], full: bool, inputs: Inputs) -> "Window | None":
    try:
        from .window import Window

        return Window(name, res, full, inputs)
    except (ImportError, OSError) as error:
        report_no_window("ti.GUI", error)
        return None


class GUI(Canvas):
    """docs/pictures.md describes it. `fast_gui` only changes the form of `img`."""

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
        super().__init__(as_resolution(res), background_color)
        self.name, self.fast_gui = name, fast_gui
        self.frame = 0
        self.fps_limit: float | None = 60
        self.event: Event | None = None
        self._inputs = Inputs()
        self._frames = Frames(self._inputs)
        self._frames_since_closing = 0
        self._last_shown = self._columns.copy()
        self._inline = Inline() if show_gui and in_notebook() else None
        self._window = _open_window(name, self.res, fullscreen, self._inputs) if show_gui else None

    if not TYPE_CHECKING:  # They would hide the classes from this one's annotations.
        Event, WidgetValue = events.Event, events.WidgetValue

    @property
    def img(self) -> NDArray[Any]:
        """What `set_image` was last given, or `get_image` returned. A change would be lost."""
        words = self._last_image
        array = (words.T[::-1].byteswap() >> 8).ravel() if self.fast_gui else as_floats(words)
        array.flags.writeable = False
        return array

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
        if file or self._window or self._inline:
            self._deliver(self._pixels, file)
        self.frame += 1
        self._frames.count()
        self._columns, self._last_shown = self._last_shown, self._columns
        self.clear()

    def _deliver(self, pixels: Packed, file: str | os.PathLike[str] | None) -> None:
        image = upright(pixels)
        if file:
            image.save(file)
        if self._window or self._inline:
            self._frames.keep_pace(self.fps_limit)
        if self._window:
            self._window.show(image)
        if self._inline:
            self._inline.show(as_png(image))

    def _repr_png_(self) -> bytes:
        """The frame being drawn or, if that is still blank, the last one."""
        is_blank = (self._pixels == self._pixels[0, 0]).all()
        columns = self._last_shown if is_blank and self.frame else self._columns
        return as_png(upright(columns[:, : self.res[1]]))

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

    def has_key_event(self) -> bool:
        return bool(self._inputs.waiting)

    def get_key_event(self) -> Event:
        """Takes the next event of any kind, and waits if there is none."""
        while not self._inputs.waiting:
            if not self._window:
                raise RuntimeError("get_key_event would wait for ever, since there is no window")
            time.sleep(POLL_SECONDS)
            self._window.handle_events()
        return self._inputs.waiting.popleft()

    @property
    def key_pressed(self) -> set[str]:
        return self._inputs.held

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
