"""Keeps a plan, and so its machine code, for as long as some program may call it.

No reference can do that: a program has only the plan's key, and JAX keeps and runs executables that
no Python object stands for. So now and then we look at what JAX has, and drop the rest.
"""

import re
import threading
import weakref
from typing import Any

import jax
from jax.extend.backend import backends

from .._core import Plan

FEWEST_TO_COLLECT = 256


class Lease:
    """A lowered program holds this, to cover the time until it is compiled."""

    def __init__(self, key: int) -> None:
        self.key = key


class Keeper:
    def __init__(self) -> None:
        self._plans: dict[int, Plan] = {}
        self._leases: weakref.WeakSet[Lease] = weakref.WeakSet()
        self._limit = FEWEST_TO_COLLECT
        self._lock = threading.RLock()

    def keep(self, key: int, plan: Plan) -> Lease:
        with self._lock:
            if len(self._plans) >= self._limit:
                self.collect()
            lease = Lease(key)
            self._leases.add(lease)
            self._plans[key] = plan
            return lease

    def collect(self) -> None:
        """Looks in the order of a program's life, so that one which moves on is not missed."""
        with self._lock:
            needed = {lease.key for lease in self._leases}
            for backend in backends().values():
                for executable in backend.live_executables():
                    needed |= _numbers_in(executable)
            if all(map(_is_ready, jax.live_arrays())):
                self._plans = {key: plan for key, plan in self._plans.items() if key in needed}
                self._limit = max(FEWEST_TO_COLLECT, 2 * len(self._plans))
            else:
                self._limit += self._limit // 8


def _numbers_in(executable: Any) -> set[int]:
    texts = (module.to_string() for module in executable.hlo_modules())
    return {int(digits) for text in texts for digits in re.findall(r"key = (\d+)", text)}


def _is_ready(array: Any) -> bool:
    try:
        return bool(array.is_ready())
    except RuntimeError:  # Another thread has just donated it.
        return False


keeper = Keeper()
