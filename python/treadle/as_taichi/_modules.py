"""What code that says `import taichi` finds, beyond treadle's own names."""

import importlib
import importlib.util
import operator
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

import treadle

from .. import _core, _settings, types, ui
from ._classes import Field, Kernel, MatrixType, VectorType
from ._marks import data_oriented, kernel

VERSION = (1, 7, 4)


def _flag(text: str) -> bool:
    return bool(int(text))


# The options of ti.init that Taichi also takes from a variable, such as TI_DEFAULT_FP=64.
_VARIABLES = {
    "default_fp": lambda bits: getattr(types, f"f{bits}"),
    "default_ip": lambda bits: getattr(types, f"i{bits}"),
    "cpu_max_num_threads": int,
    "random_seed": int,
    **dict.fromkeys(("debug", "fast_math", "kernel_profiler", "offline_cache"), _flag),
}


def init(arch: Any = None, default_fp: Any = None, default_ip: Any = None, **options: Any) -> None:
    """As in Taichi, TI_ARCH overrides its argument, and the other variables give way to theirs."""
    options.update(default_fp=default_fp, default_ip=default_ip)
    for name, convert in _VARIABLES.items():
        variable = f"TI_{name.upper()}"
        if options.get(name) is None and (text := os.environ.get(variable)):
            try:
                options[name] = convert(text)
            except (AttributeError, ValueError):
                raise ValueError(f"{variable} cannot be {text!r}") from None
    treadle.init(os.environ.get("TI_ARCH") or arch, **options)


class _Runtime:
    """What `get_runtime` returns. Programs ask it for the default types, and to wait."""

    sync = staticmethod(treadle.sync)
    prog = SimpleNamespace(config=lambda: treadle.cfg, synchronize=treadle.sync)
    target_tape = fwd_mode_manager = None
    inside_kernel = False

    @property
    def default_fp(self) -> types.DataType:
        return types.resolve(float)

    @property
    def default_ip(self) -> types.DataType:
        return types.resolve(int)


def _is_arch_supported(arch: _settings.Arch) -> bool:
    if arch in _settings.THROUGH_WEBGPU:
        try:
            _settings.open_adapter(arch)
        except RuntimeError:
            return False
        return True
    return arch is treadle.cpu or (arch in (treadle.cuda, treadle.gpu) and _core.has_cuda())


_runtime = _Runtime()
_CORE = {
    "Arch": _settings.Arch,
    "DataType": types.DataType,
    "GGUI_AVAILABLE": importlib.util.find_spec("wgpu") is not None,
    "arch_from_name": _settings.Arch.named,
    "arch_name": lambda arch: arch.name,
    "data_type_size": lambda dtype: types.resolve(dtype).dtype.itemsize,
    "get_version_string": lambda: ".".join(map(str, VERSION)),
    "host_arch": lambda: treadle.cpu,
    "with_cuda": _core.has_cuda,
    **dict.fromkeys(
        (f"with_{arch}" for arch in "amdgpu dx11 dx12 metal opengl vulkan".split()),
        lambda *_: False,
    ),
}

_OPERATORS = {
    **{name: getattr(operator, name) for name in "add sub mul truediv floordiv mod neg".split()},
    "invert": operator.invert,
    "logical_not": lambda x: x == 0,
}

_PLAIN_PATHS = """_funcs _lib _logging _snode _snode.fields_builder lang lang._ndarray
    lang._ndrange lang.any_array lang.argpack lang.ast lang.ast.ast_transformer lang.enums lang.expr
    lang.field lang.matrix lang.runtime_ops lang.snode lang.struct""".split()

_UI = {name: getattr(ui, name) for name in ui._NAMES}

# Each of these modules also has all the public names, and those of `_ANYWHERE`. Taichi's modules
# import them from one another, and editors complete an import with whichever they find first.
PRIVATE_PATHS: dict[str, dict[str, Any]] = {
    **{path: {} for path in _PLAIN_PATHS},
    **{f"ui.{name}": _UI for name in ui._SUBMODULES},
    "_lib.core": _CORE,
    "_lib.core.taichi_python": _CORE,
    "_lib.utils": {"get_os_name": lambda: "linux"},
    "_snode.snode_tree": {"SNodeTree": treadle.FieldsBuilder},
    "lang.exception": {"TaichiIndexError": IndexError},
    "lang.impl": {
        "current_cfg": lambda: treadle.cfg,
        "default_cfg": lambda: treadle.cfg,
        "get_runtime": lambda: _runtime,
    },
    "lang.kernel_impl": {"Kernel": Kernel},
    "lang.misc": {"is_arch_supported": _is_arch_supported},
    "lang.ops": _OPERATORS,
    "lang.util": {
        "cook_dtype": types.resolve,
        "has_pytorch": lambda: importlib.util.find_spec("torch") is not None,
        "to_numpy_type": lambda dtype: types.resolve(dtype).dtype.type,
        "to_pytorch_type": lambda dtype: getattr(
            importlib.import_module("torch"), types.resolve(dtype).dtype.name
        ),
        "to_taichi_type": lambda dtype: types.resolve(
            np.dtype(str(dtype).removeprefix("torch.")) if "torch." in str(dtype) else dtype
        ),
    },
}


_ANYWHERE = {"MatrixType": MatrixType, "VectorType": VectorType, "StructType": types.StructType}
_IN_PLACE_OF_OURS = {"init": init, "Field": Field, "kernel": kernel, "data_oriented": data_oriented}


def make_module(name: str) -> ModuleType:
    """`taichi`, or one of its private submodules."""
    path = name.partition(".")[2]

    def missing(key: str) -> Any:
        if f"{path}.{key}".lstrip(".") in PRIVATE_PATHS:
            return importlib.import_module(f"{name}.{key}")
        if key.startswith("__"):
            raise AttributeError(f"module '{name}' has no attribute '{key}'")
        if path and key in ("taichi", "ti"):
            return sys.modules["taichi"]
        if path and not hasattr(treadle, key):
            raise AttributeError(f"{name}.{key} is private to Taichi, and treadle does not have it")
        return _IN_PLACE_OF_OURS.get(key) or getattr(treadle, key)

    module = ModuleType(name, treadle.__doc__)
    names = vars(module)
    names.update(__spec__=ModuleSpec(name, None, is_package=True), __path__=[], __package__=name)
    names.update(__file__=treadle.__file__, __getattr__=missing)
    if path:
        own = {**_ANYWHERE, **PRIVATE_PATHS[path]}
        names.update(own, __all__=[*treadle.__all__, *own])
    else:
        names.update({key: getattr(treadle, key) for key in treadle.__all__})
        names.update(_IN_PLACE_OF_OURS, __version__=VERSION, __all__=treadle.__all__)
    return module
