"""The frame that a window's canvas, scene and widgets add to."""

from collections.abc import Callable

from .draws import Draw


class Frame:
    """A hidden window need not call `show`. Once it has been read, any change starts a new frame,
    and so does repeating a reading. Its image and its depths can thus be of the same frame."""

    def __init__(self, size: tuple[int, int], is_hidden: bool) -> None:
        self.size, self._is_hidden = size, is_hidden
        self.background = 0.0, 0.0, 0.0
        self.draws: list[Draw] = []
        self.is_rendered = False
        self.at_end: list[Callable[[], object]] = []
        self._readings: set[str] = set()

    @property
    def was_read(self) -> bool:
        return bool(self._readings)

    def change(self) -> None:
        if self._readings:
            self.end()
        self.is_rendered = False

    def add(self, draw: Draw) -> None:
        self.change()
        if draw.vertices and draw.instances:
            self.draws.append(draw)

    def read(self, reading: str) -> bool:
        """Says whether this is the reading that finishes a hidden window's frame."""
        if reading in self._readings:
            self.end()
        if self._is_hidden:
            self._readings.add(reading)
        return len(self._readings) == 1

    def end(self) -> None:
        self.draws, self.is_rendered = [], False
        self._readings.clear()
        for action in self.at_end:
            action()
