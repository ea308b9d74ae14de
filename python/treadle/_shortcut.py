"""What a subclass of `_core.Shortcut` tells it, so that like calls need no Python.

The subclass has two methods. `_check_and_call(is_plain, *args, **keywords)` takes each call that
has no recipe, and returns its result and a `Recipe` or None. A recipe is of use only if the
arguments are plain. `_reword(error)` raises what is to be reported of a kernel's exception.
"""

import array
import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

# What the checks read of an argument, for `_set_reads`. The first is the default.
WHOLE, SHAPE_ONLY, UNCHECKED = b"w", b"s", b"u"


class Recipe(NamedTuple):
    """An integer stands for the call's argument at that place."""

    kernel: Any
    sources: tuple[Any, ...]  # The kernel's arguments.
    target: Any  # One more, which is returned: a place, or a function that makes it. Or None.
    pairs: bytes  # The recipe does not serve a call in which one of these overlaps.


def pack_pairs(pairs: Iterable[tuple[int, int, bool]]) -> bytes:
    """Each has the places of an output and an input, and whether they may be the same elements."""
    return array.array("i", itertools.chain.from_iterable(pairs)).tobytes()
