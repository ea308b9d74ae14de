"""`ti.ui.Window`: shows frames on the desktop or in a notebook, or only renders them to be read."""

import dataclasses
import os
import weakref
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._gui.events import EXIT, EventType, Inputs
from .._gui.frames import Frames, as_resolution, report_no_window
from .._gui.notebook import Inline, in_notebook
from .._gui.pixels import Packed, as_floats
from ..ui import PRESS, RELEASE
from .canvas import Canvas
from .extra import needs_extra
from .frame import Frame
from .scene import Scene
from .widgets import Gui

if TYPE_CHECKING:
    from .renderer import Renderer
    from .screen import Screen

TAGS = {EventType.PRESS: PRESS, EventType.RELEASE: RELEASE}


@dataclasses.dataclass
class Event:
    key: str = ""
    type: str = ""


def check_ggui_availability() -> None:
    """Raises an error unless the extra is installed and there is a graphics driver."""
    with needs_extra():
        from .pipelines import device
    device()


def _open_screen(*arguments: Any) -> "Screen | None":
    with needs_extra():
        from .screen import Screen
    try:
        return Screen(*arguments)
    except OSError as error:
        report_no_window("ti.ui", error)
        return None


class Window:
    """docs/ui.md describes it."""

    def __init__(
        self,
        name: str,
        res: Any,
        vsync: bool = False,
        show_window: bool = True,
        fps_limit: float = 1000,
        pos: tuple[int, int] = (100, 100),
    ) -> None:
        size = as_resolution(res)
        check_ggui_availability()
        from . import renderer

        renderer.check_size("the window", size)
        self.event = Event()
        self._fps_limit, self._inputs = fps_limit, Inputs()
        self._frames, self._frame = Frames(self._inputs), Frame(size, is_hidden=not show_window)
        self._canvas, self._scene = Canvas(self._frame), Scene._of(self._frame)
        self._gui = Gui(self._frame)
        self._renderer: Renderer | None = renderer.Renderer()
        self._inline = Inline() if show_window and in_notebook() else None
        self._screen = _open_screen(name, size, pos, vsync, self._inputs) if show_window else None
        if self._screen:  # Its handler of events would keep it open until a garbage collection.
            weakref.finalize(self, self._screen.close)
        self._last_png: bytes | None = None

    @property
    def running(self) -> bool:
        return not self._inputs.closed

    @running.setter
    def running(self, running: bool) -> None:
        self._inputs.closed = not running

    def get_canvas(self) -> Canvas:
        return self._canvas

    def get_scene(self) -> Scene:
        return self._scene

    def get_gui(self) -> Gui:
        return self._gui

    GUI = property(get_gui)

    def get_window_shape(self) -> tuple[int, int]:
        return self._frame.size

    def show(self) -> None:
        """Ends a frame: shows it, and collects events."""
        self._live_renderer()
        if self._screen or self._inline:
            self._frames.keep_pace(self._fps_limit)
        if self._inline:
            self._inline.show(self._as_png())
        if self._screen:
            self._screen.present(self._render)
        if not self._frame.was_read:
            self._frames.count()
        self._frame.end()
        self._poll()
        if self._screen and min(size := self._screen.get_physical_size()) > 0:
            self._frame.size = size

    def destroy(self) -> None:
        if self._screen:
            self._screen.close()
        self._screen = self._renderer = None
        self._frame.end()
        self.running = False

    # ---- Rendering and reading ----

    def _live_renderer(self) -> "Renderer":
        if not self._renderer:
            raise RuntimeError("this window was destroyed")
        return self._renderer

    def _render(self, texture: Any = None) -> None:
        overlay = self._gui._overlay
        record = overlay.record if overlay and overlay.is_in_frame else None
        self._live_renderer().render(self._frame, record, texture)

    def _rendered(self, reading: str | None) -> "Renderer":
        if reading and self._frame.read(reading):
            self._frames.count()
        if not self._frame.is_rendered:
            self._render()
            self._frame.is_rendered = True
        return self._live_renderer()

    def _colors(self, reading: str | None) -> Packed:
        return self._rendered(reading).read_colors()

    def get_image_buffer_as_numpy(self) -> NDArray[np.float32]:
        """Red, green, blue and opacity, indexed [x, y] with y upwards."""
        return as_floats(self._colors("colors"))

    def get_depth_buffer_as_numpy(self) -> NDArray[np.float32]:
        """From 1 at the camera's near plane to 0 at its far one, and 0 where there is nothing."""
        return self._rendered("depths").read_depths(self._frame.size)

    def get_depth_buffer(self, depth: Any) -> None:
        """Fills a field or a `ti.ndarray` of the window's shape."""
        if tuple(depth.shape) != self._frame.size:
            raise ValueError(f"depth has shape {depth.shape}, but the window {self._frame.size}")
        if depth.element_shape or depth.dtype.dtype.kind != "f":
            raise ValueError(f"depth must hold single floats, but is {depth!r}")
        depth.from_numpy(self.get_depth_buffer_as_numpy())

    def save_image(self, filename: str | os.PathLike[str]) -> None:
        from .._gui.images import upright

        is_jpeg = os.fspath(filename).lower().endswith((".jpg", ".jpeg"))
        upright(self._colors("file"), "RGB" if is_jpeg else "RGBA").save(filename)

    def _as_png(self) -> bytes:
        from .._gui.images import as_png, upright

        self._last_png = as_png(upright(self._colors(None)))
        return self._last_png

    def _repr_png_(self) -> bytes | None:
        """The frame being drawn or, if that is still blank, the last one that was shown inline."""
        is_blank = self._last_png and not self._frame.draws
        return self._last_png if is_blank or not self._renderer else self._as_png()

    # ---- Events ----

    def _poll(self) -> None:
        if self._screen:
            self._screen.poll(self._gui._overlay)

    def _waiting(self, tag: str | None) -> list[Any]:
        if tag not in (None, PRESS, RELEASE):
            raise ValueError(f"a tag is ti.ui.PRESS, ti.ui.RELEASE or None, not {tag!r}")
        self._poll()
        return [e for e in self._inputs.waiting if e.key != EXIT and tag in (None, TAGS[e.type])]

    def _taken(self, event: Any) -> Event:
        self._inputs.waiting.remove(event)
        return Event(event.key, TAGS[event.type])

    def get_events(self, tag: str | None = None) -> list[Event]:
        """Takes the waiting events that have the tag, and leaves the others."""
        return [self._taken(each) for each in self._waiting(tag)]

    def get_event(self, tag: str | None = None) -> bool:
        """Takes the first event that has the tag, and leaves it in `event`."""
        if waiting := self._waiting(tag):
            self.event = self._taken(waiting[0])
        return bool(waiting)

    def is_pressed(self, *keys: str) -> bool:
        return any(map(self._inputs.is_held, keys))

    def get_cursor_pos(self) -> tuple[float, float]:
        return self._inputs.cursor
