"""Names for what a graph cannot hold, such as a kernel with its templates."""

import itertools
import weakref
import zlib
from collections.abc import Hashable
from typing import Any

from .._core import Kernel


class Named:
    def __init__(self, name: str, value: Any) -> None:
        self.name, self.value = name, value


_all: weakref.WeakValueDictionary[str, Named] = weakref.WeakValueDictionary()
_numbers = itertools.count(1)


class Names:
    """Each name lasts as long as this does, and is never given again."""

    def __init__(self, kernel: Kernel) -> None:
        source = kernel._source
        # With the text's hash, a graph that another process saved does not find another kernel.
        self._stem = f"{source.function.__code__.co_name}-{zlib.crc32(source.text.encode()):08x}"
        self._known: dict[Hashable, Named] = {}

    def give(self, key: Hashable, value: Any) -> str:
        if key not in self._known:
            named = self._known[key] = Named(f"{self._stem}-{next(_numbers)}", value)
            _all[named.name] = named
        return self._known[key].name


def look_up(name: str) -> Any:
    if (named := _all.get(name)) is None:
        raise RuntimeError(f"this graph calls the kernel {name}, which is not in this process")
    return named.value
