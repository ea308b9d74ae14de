"""What the user has done with the keys, the mouse and the widgets."""

import collections
import dataclasses
import enum
from typing import Any

MODIFIERS = ("Shift", "Control", "Alt")
EXIT, MOVE, WHEEL = "WMClose", "Motion", "Wheel"

# A program need not read its events, so the oldest are dropped.
MOST_WAITING = 4096


class EventType(enum.Enum):
    MOTION = enum.auto()
    PRESS = enum.auto()
    RELEASE = enum.auto()


@dataclasses.dataclass
class Event:
    type: EventType
    key: str
    pos: tuple[float, float]
    delta: tuple[int, int]
    modifier: list[str]

    def matches(self, filters: tuple[Any, ...]) -> bool:
        """Each filter is a type, a key or a pair of the two. With none, every event matches."""
        return not filters or any(
            f in filters for f in (self.type, self.key, (self.type, self.key))
        )


@dataclasses.dataclass
class WidgetValue:
    value: float


class Inputs:
    def __init__(self) -> None:
        self.waiting: collections.deque[Event] = collections.deque(maxlen=MOST_WAITING)
        self.held: set[str] = set()
        self.cursor = (0.0, 0.0)
        self.closed = False

    def post(self, kind: EventType, key: str, delta: tuple[int, int] = (0, 0)) -> None:
        modifiers = [name for name in MODIFIERS if self.is_held(name)]
        self.waiting.append(Event(kind, key, self.cursor, delta, modifiers))

    def press(self, key: str) -> None:
        self.held.add(key)
        self.post(EventType.PRESS, key)

    def release(self, key: str) -> None:
        self.held.discard(key)
        self.post(EventType.RELEASE, key)

    def close(self) -> None:
        self.closed = True
        self.post(EventType.PRESS, EXIT)

    def is_held(self, key: str) -> bool:
        return not self.held.isdisjoint((key, f"{key}_L", f"{key}_R"))
