"""The features of Taichi that treadle lacks. Using one is an error that names it."""

from typing import NoReturn

from ._core import unsupported_feature


class UnsupportedError(NotImplementedError, AttributeError):
    """Being an AttributeError too, it lets `hasattr` answer no."""


def refuse(what: str, feature: str) -> NoReturn:
    raise UnsupportedError(f"{what} is not supported: treadle has no {feature}")


def refuse_name(name: str) -> NoReturn:
    """For a name such as "ti.ad" that a module lacks. The compiler keeps the list."""
    if feature := unsupported_feature(name):
        refuse(name, feature)
    module, _, missing = name.replace("ti", "treadle", 1).rpartition(".")
    raise AttributeError(f"module '{module}' has no attribute '{missing}'")
