# mypy: ignore-errors
"""The unchanged text of kernels.py, on ti.ndarray."""

from collections.abc import Callable
from typing import Any

import kernels
from problem import Array

import treadle as ti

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


def __getattr__(name: str) -> Callable[..., Any]:
    kernel = getattr(kernels, name)

    def prepare(**arguments: Any) -> Callable[[], Any]:
        values = tuple(arguments.values())
        outputs = [arguments.get(output) for output in OUTPUTS.get(name, ["out"])]
        return lambda: outputs if (value := kernel(*values)) is None else [value]

    return prepare
