"""Checks the arguments of a transform, and makes its result."""

import functools
import math
import operator
from collections.abc import Sequence
from types import MethodType
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

import numpy as np

from .. import _core, _settings, types
from .._function import Func
from .._storage import Shape
from . import _arrays, _cuda, _kernels
from ._cuda import clear_cache
from ._job import Job
from ._kernels import End

__all__ = ["Options", "Transform", "check_callback", "clear_cache"]

LONGEST = 2**31 - 1
# The power of the length that scales the forward transform. The inverse gets the rest of -1.
POWERS = {"backward": 0.0, "ortho": -0.5, "forward": -1.0}
PROBES = tuple(np.empty(0, np.float32) for _ in range(3))


class Options(TypedDict, total=False):
    load: Any
    load_args: Sequence[Any]
    store: Any
    store_args: Sequence[Any]
    out: Any
    precision: Any


def check_callback(callback: Any, values: Sequence[Any], name: str) -> None:
    function = callback.__func__ if isinstance(callback, MethodType) else callback
    if not (function is None or isinstance(function, Func)):
        raise TypeError(f"{name} must be a @ti.func, but got {callback!r}")
    if not isinstance(values, (tuple, list)):
        raise TypeError(f"{name}_args must be a tuple, but got a {type(values).__name__}")
    if values and callback is None:
        raise TypeError(f"{name}_args is given, but {name} is not")


def _extras(
    callback: Any, values: Sequence[Any], name: str
) -> tuple[tuple[str, ...], tuple[Any, ...]]:
    check_callback(callback, values, name)
    if not values:
        return (), ()
    kinds, arguments = zip(*map(_arrays.extra, values), strict=True)
    return kinds, arguments


def _precision(asked: Any, dtype: np.dtype[Any]) -> types.DataType:
    if asked is None:
        return types.f32 if dtype.kind == "f" and dtype.itemsize <= 4 else types.f64
    if (precision := types.resolve(asked)) not in _arrays.COMPLEX:
        raise ValueError(f"precision must be ti.f32 or ti.f64, not {precision}")
    return precision


def _parts_returned(store: End, extras: tuple[Any, ...]) -> int:
    """0 for nothing, 1 for a number and 2 for a complex one."""
    if store.callback is None:
        return 1 + store.complex_port
    spans, _, _ = _core.footprint(_kernels.prober(store), (*PROBES, *extras))
    return 1 if spans[1][2] else 2 if spans[2][2] else 0


def _back_end() -> Any:
    if _core.on_gpu() and _settings.cfg.arch is not _settings.Arch.cuda:
        raise NotImplementedError("treadle.fft runs on the CPU and on CUDA, and not on WebGPU")
    return _cuda if _core.on_gpu() else _on_cpu()


@functools.cache
def _on_cpu() -> Any:
    from . import _cpu  # Only this needs SciPy.

    return _cpu


class Transform:
    """One of the four transforms, called as NumPy's is, with the further `Options`."""

    def __init__(self, name: str, inverse: bool, real_in: bool, real_out: bool) -> None:
        self.__name__, self._inverse = name, inverse
        self._real_in, self._real_out = real_in, real_out

    def __repr__(self) -> str:
        return f"<treadle.fft.{self.__name__}>"

    def __call__(
        self,
        x: Any,
        n: int | None = None,
        axis: int = -1,
        norm: str | None = None,
        **options: Unpack[Options],
    ) -> Any:
        """Returns `out`, or a new array; or None if `store` returns nothing."""
        try:
            job, out = self._prepare(x, n, axis, norm, **options)
        except _arrays.TracedError:
            from . import _jax

            return _jax.run(self, x, n, axis, norm, dict(options))
        if job.rows:
            _back_end().run(job)
        return out

    def explain(self, *args: Any, **keywords: Any) -> str:
        """Says how a call with these arguments would run, and why."""
        job, _ = self._prepare(*args, **keywords)
        how = _back_end().explain(job) if job.rows else "nothing to do\n"
        return f"{self.__name__} of {job.rows} rows of {job.length} in {job.precision}: {how}"

    def inspect(
        self, *args: Any, stage: Literal["cuda", "lto"] = "cuda", **keywords: Any
    ) -> tuple[Any, Any]:
        """The load and the store callback for cuFFT, as CUDA text or as bytes of LTO-IR."""
        if stage not in ("cuda", "lto"):
            raise ValueError(f"stage must be 'cuda' or 'lto', not {stage!r}")
        load, store = _cuda.callbacks(self._prepare(*args, **keywords)[0], stage == "lto")
        return (load, store) if stage == "lto" else (load.decode(), store.decode())

    def _lengths(self, n: int | None, given: int) -> tuple[int, int, int]:
        """Of the transform, of its input and of its output."""
        usual = 2 * (given - 1) if self._real_out else given
        length = usual if n is None else n
        if not 1 <= length <= LONGEST:
            raise ValueError(f"the length of a transform must be from 1 to {LONGEST}, not {length}")
        half = length // 2 + 1
        return length, half if self._real_out else length, half if self._real_in else length

    def _scale(self, norm: str | None, length: int) -> float:
        power = POWERS.get("backward" if norm is None else norm)
        if power is None:
            raise ValueError(f"norm must be 'backward', 'ortho' or 'forward', not {norm!r}")
        return math.pow(length, -1 - power if self._inverse else power)

    def _prepare(
        self,
        x: Any,
        n: int | None = None,
        axis: int = -1,
        norm: str | None = None,
        *,
        load: Any = None,
        load_args: Sequence[Any] = (),
        store: Any = None,
        store_args: Sequence[Any] = (),
        out: Any = None,
        precision: Any = None,
    ) -> tuple[Job, Any]:
        source = _arrays.operand(np.asarray(x) if isinstance(x, (list, tuple)) else x, "x")
        if self._real_in and source.is_complex and load is None:
            raise TypeError("rfft transforms real numbers, but x is complex")
        load_kinds, load_args = _extras(load, load_args, "load")
        store_kinds, store_args = _extras(store, store_args, "store")
        precision = _precision(precision, source.dtype)
        n, axis = None if n is None else operator.index(n), operator.index(axis)
        # Only then can it write memory that another thread uses.
        shares_turn = out is not None or load is not None or store is not None
        rows, length, shape, first, last, writers = _outline(
            self,
            (source.shape, source.is_complex, n, axis, precision, shares_turn),
            (load, load_kinds),
            (store, store_kinds),
        )
        scale = self._scale(norm, length)
        if out is None and (parts := _parts_returned(last, store_args)):
            out = _arrays.empty_like(source.argument, shape, precision, parts == 2)
        store_args = (scale, *store_args)
        if out is not None:
            target = _arrays.operand(out, "out")
            if target.shape != shape:
                raise ValueError(f"out must have shape {shape}, but has {target.shape}")
            if store is None and (
                target.dtype.kind != "f" or last.complex_port > target.is_complex
            ):
                raise TypeError(f"out must hold {'real' if self._real_out else 'complex'} floats")
            last, store_args = writers[target.is_complex], (target.argument, *store_args)
        arguments = (source.argument, length, *load_args), store_args
        return Job(rows, length, self._inverse, out is x, (first, last), arguments), out


class Outline(NamedTuple):
    """What a call makes of shapes and types alone. It takes longer than a small transform."""

    rows: int
    length: int
    shape: Shape  # Of the result.
    load: End
    store: End  # With no result.
    writers: tuple[End, End]  # The store with a real result, and with a complex one.


@functools.lru_cache(64)
def _outline(
    transform: Transform,
    data: tuple[Shape, bool, int | None, int, types.DataType, bool],
    load: tuple[Any, tuple[str, ...]],
    store: tuple[Any, tuple[str, ...]],
) -> Outline:
    shape, is_complex, n, axis, precision, shares_turn = data
    rank, real_in, real_out = len(shape), transform._real_in, transform._real_out
    if not -rank <= axis < rank:
        raise np.exceptions.AxisError(axis, rank)
    axis %= rank
    before, given, after = shape[:axis], shape[axis], shape[axis + 1 :]
    length, length_in, length_out = transform._lengths(n, given)
    first = End(*load, precision, not real_in, rank, axis, is_complex, given < length_in, real_out)
    last = End(*store, precision, not real_out, rank=0)
    first, last = (end._replace(shares_turn=shares_turn) for end in (first, last))
    real = last._replace(rank=rank, axis=axis)
    writers = real, real._replace(complex_array=True)
    rows = math.prod(before + after)
    return Outline(rows, length, (*before, length_out, *after), first, last, writers)
