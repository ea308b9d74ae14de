"""The methods of pystencils that are wrapped.

Its code generator still runs to the end, so a kernel has the same parameters, C text and errors as
before. But what reaches a JIT has only flat pointers, so a copy of the loops is taken on the way.
"""

import functools
from collections.abc import Callable
from typing import Any

from pystencils import CreateKernelConfig, Target
from pystencils.codegen.driver import DefaultKernelCreationDriver
from pystencils.jit import JitBase, KernelWrapper
from pystencils.jit.error import JitError

from ._compiled import CompiledGpuKernel, CompiledKernel
from ._nest import take_nest


class Jit(JitBase):
    def compile(self, kernel: Any) -> KernelWrapper:
        if not hasattr(kernel, "_treadle_nest"):
            raise JitError(f"{kernel.name} was not created after treadle.pystencils.install()")
        return (CompiledGpuKernel if kernel.target.is_gpu() else CompiledKernel)(kernel)


def is_served(target: Target) -> bool:
    return bool(target.is_cpu() or target == Target.CUDA)


def get_jit(original: Callable[..., Any], config: Any) -> Any:
    """The original would look for a C++ compiler."""
    is_ours = config.get_option("jit") is None and is_served(config.get_target())
    return Jit() if is_ours else original(config)


def materialize(original: Callable[..., Any], driver: Any, body: Any) -> Any:
    if is_served(driver._target):
        driver._treadle_nest = take_nest(driver._ctx, driver._cfg, body)
    return original(driver, body)


def finalize(original: Callable[..., Any], driver: Any, tree: Any) -> Any:
    kernel = original(driver, tree)
    if hasattr(driver, "_treadle_nest"):
        kernel._treadle_nest = driver._treadle_nest
    return kernel


def auto_gpu(original: Callable[..., Any]) -> Any:
    """The original asks CuPy, which treadle does not need."""
    try:
        return original()
    except RuntimeError:
        return Target.CUDA


# In 2.1 it is a base class, which the driver for flow graphs shares.
DRIVER = next(each for each in DefaultKernelCreationDriver.__mro__ if "_finalize" in vars(each))
HOOKS: dict[tuple[type, str], Callable[..., Any]] = {
    (CreateKernelConfig, "get_jit"): get_jit,
    (DRIVER, "_materialize_iteration_space"): materialize,
    (DRIVER, "_finalize"): finalize,
    (Target, "auto_gpu"): auto_gpu,
}
ORIGINALS = {(owner, name): vars(owner)[name] for owner, name in HOOKS}


def wrapped(original: Any, hook: Callable[..., Any]) -> Any:
    @functools.wraps(original)
    def method(*args: Any) -> Any:
        return hook(original, *args)

    return staticmethod(method) if isinstance(original, staticmethod) else method


def attach() -> None:
    for (owner, name), hook in HOOKS.items():
        setattr(owner, name, wrapped(ORIGINALS[owner, name], hook))


def detach() -> None:
    for (owner, name), original in ORIGINALS.items():
        setattr(owner, name, original)
