# mypy: ignore-errors
"""The unchanged text of kernels.py, and two operators of treadle.brain, on ti.ndarray."""

from collections.abc import Callable
from typing import Any

import treadle as ti
import treadle.brain as bti
from bench.harness.problem import Array
from bench.single import kernels

ti.init(arch=ti.cuda, enable_fallback=False)

OUTPUTS = {"axpy": ["y"], "lif_layer": ["v_next", "fired"]}


def upload(array: Array) -> Any:
    uploaded = ti.ndarray(array.dtype, array.shape)
    uploaded.from_numpy(array)
    return uploaded


def download(array: Any) -> Any:
    return array.to_numpy()


def wait(results: Any) -> None:
    ti.sync()


def _operator(product: Any, matrix: tuple[Any, ...], x: Any, out: Any, transpose: bool) -> Any:
    def call() -> list[Any]:
        out.fill(0)
        return [product(*matrix, x, shape=out.shape * 2, transpose=transpose, add_to=out)]

    return call


def csrmv(indptr: Any, indices: Any, weights: Any, x: Any, out: Any) -> Any:
    return _operator(bti.csrmv, (weights, indices, indptr), x, out, False)


def event_csrmv(indptr: Any, indices: Any, weights: Any, events: Any, out: Any) -> Any:
    return _operator(bti.event_csrmv, (weights, indices, indptr), events, out, True)


def __getattr__(name: str) -> Callable[..., Any]:
    kernel = getattr(kernels, name)

    def prepare(**arguments: Any) -> Callable[[], Any]:
        values = tuple(arguments.values())
        outputs = [arguments.get(output) for output in OUTPUTS.get(name, ["out"])]
        return lambda: outputs if (value := kernel(*values)) is None else [value]

    return prepare
