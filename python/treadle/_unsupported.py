"""The features of Taichi that treadle lacks. Using one is an error that names it."""

import sys
from typing import NoReturn

from ._core import unsupported_feature


class UnsupportedError(NotImplementedError, AttributeError):
    """Being an AttributeError too, it lets `hasattr` answer no."""


def refuse(what: str, feature: str) -> NoReturn:
    raise UnsupportedError(f"{what} is not supported: treadle has no {feature}")


_MISSING_MEMBERS = {
    **dict.fromkeys(("from_paddle", "to_paddle"), "conversions for Paddle; use DLPack or NumPy"),
    "name": "names for fields",
    "ndim": "one meaning for it; use len(x.shape) or len(x.element_shape)",
}


def refuse_member(name: str, otherwise: str) -> NoReturn:
    """For an attribute that a field lacks."""
    if name in _MISSING_MEMBERS:
        refuse(f".{name}", _MISSING_MEMBERS[name])
    raise AttributeError(otherwise)


def refuse_name(name: str) -> NoReturn:
    """For a name such as "ti.aot" that a module lacks. The compiler keeps the list."""
    if feature := unsupported_feature(name):
        refuse(name, feature)
    if name == "ti.lang":
        raise UnsupportedError("ti.lang is not supported, except through treadle.as_taichi")
    module, _, missing = name.replace("ti", "treadle", 1).rpartition(".")
    raise AttributeError(f"module '{module}' has no attribute '{missing}'")


class _Finder:
    """Python asks it last, so it hears only of a module that does not exist."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        package, _, rest = name.partition(".")
        if package == "treadle" and (feature := unsupported_feature(f"ti.{rest}")):
            raise ImportError(f"{name} is not supported: treadle has no {feature}", name=name)


sys.meta_path.append(_Finder)
