"""Importing this module makes `taichi` and its submodules mean treadle, in this process."""

import importlib
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from .. import _dlpack, _struct, _values
from ._modules import PRIVATE_PATHS, make_module

# A worker of multiprocessing or joblib that starts afresh inherits sys.path, but no finder. This
# folder holds a module `taichi` that does nothing but import this one.
PATH = os.path.join(os.path.dirname(__file__), "path")


class _Importer:
    """Finds and loads the submodules of `taichi`."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        if package != "taichi":
            return None
        if rest == "examples":  # They are programs, and import each other, so they stay Taichi's.
            return PathFinder.find_spec(name, [os.path.join(each, "taichi") for each in sys.path])
        if not rest or rest in PRIVATE_PATHS:
            module = make_module(name)
        else:
            try:
                module = importlib.import_module(f"treadle.{rest}")
            except ModuleNotFoundError as error:
                if not f"treadle.{rest}.".startswith(f"{error.name}."):
                    raise
                return None
        return ModuleSpec(name, _Importer, loader_state=module)  # type: ignore[arg-type]

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        """Python would rename a module that this returned, so `exec_module` swaps it in."""

    @staticmethod
    def exec_module(blank: ModuleType) -> None:
        assert blank.__spec__
        name, module = blank.__name__, blank.__spec__.loader_state
        sys.modules[name] = module
        if hasattr(module, "__path__"):
            return
        # Python looks for no submodule of a plain module, such as taichi.tools.image.
        for path in PRIVATE_PATHS:
            if f"taichi.{path}".startswith(f"{name}."):
                sys.modules[f"taichi.{path}"] = make_module(f"taichi.{path}")
        for key, value in vars(module).items():
            if isinstance(value, ModuleType) and value.__name__.startswith("treadle."):
                sys.modules[f"{name}.{key}"] = value


def _install() -> None:
    present = sys.modules.get("taichi")
    if present and not getattr(present, "__file__", "").startswith(PATH):
        raise ImportError("Taichi is imported already, so import treadle.as_taichi before it")
    sys.meta_path.insert(0, _Importer)
    sys.modules["taichi"] = _values.package = make_module("taichi")
    _values.OUR_MODULES["taichi"] = "ti"
    _struct.warns_of_unknown_members = _dlpack.as_in_taichi = True
    if PATH not in sys.path:
        sys.path.insert(0, PATH)


_install()
