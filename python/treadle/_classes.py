"""What a kernel needs to know of a Python class to make its objects."""

import dataclasses
import functools
import inspect
from types import FunctionType, MemberDescriptorType
from typing import Any

from ._field import element_viewed
from ._function import Func
from ._guards import bytes_of
from ._matrix import Matrix

DEEPEST_STATE = 4  # An object may hold itself.

# What Python writes for a dataclass or a named tuple has no text, so it is written again here.
_ORDERINGS = {"__lt__": "<", "__le__": "<=", "__gt__": ">", "__ge__": ">="}
GENERATED = ("__init__", "__eq__", "__replace__", "_replace", "_asdict", *_ORDERINGS)


class Missing:
    """The default of a parameter whose value has to be worked out."""


class GeneratedFunc(Func):
    def __init__(self, kind: type, name: str, lines: list[str], names: dict[str, Any]) -> None:
        self._text = "\n    ".join(lines) + "\n"
        names = {**names, "_Missing": Missing, "_missing": Missing(), "_treadle_constant": True}
        exec(compile(self._text, f"<{name} of {kind.__name__}>", "exec"), names)
        super().__init__(names[name])

    def _read_text(self) -> tuple[str, int]:
        return self._text, 1


def is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_fields")


def is_frozen(kind: Any) -> bool:
    return is_named_tuple(kind) or (dataclasses.is_dataclass(kind) and _options(kind).frozen)


def _options(kind: Any) -> Any:
    return kind.__dataclass_params__


def _is_generated(function: Any) -> bool:
    return isinstance(function, FunctionType) and function.__code__.co_filename == "<string>"


def is_plain(kind: Any) -> bool:
    """Whether its objects are their attributes and no more, and are made in the usual way."""
    if type(kind).__call__ is not type.__call__ or kind.__module__.partition(".")[0] == "treadle":
        return False
    if is_named_tuple(kind):
        return _is_generated(kind.__new__)
    sets_plainly = kind.__setattr__ is object.__setattr__ or _is_generated(kind.__setattr__)
    reads_plainly = kind.__getattribute__ is object.__getattribute__
    return kind.__new__ is object.__new__ and sets_plainly and reads_plainly and kind is not object


def attribute_names(instance: Any) -> tuple[str, ...]:
    kind = type(instance)
    if is_named_tuple(kind):
        return tuple(kind._fields)
    members = (each for base in kind.__mro__ for each in vars(base).items())
    slots = [name for name, member in members if isinstance(member, MemberDescriptorType)]
    return *getattr(instance, "__dict__", ()), *filter(functools.partial(hasattr, instance), slots)


def state_of(value: Any, depth: int = 0) -> Any:
    """Differs, by `are_same`, once Python code has changed the object or one that it holds."""
    if isinstance(value, Matrix) and not element_viewed(value):
        return bytes_of(value)
    if depth < DEEPEST_STATE and isinstance(value, list | tuple):
        return tuple(state_of(each, depth + 1) for each in value)
    if depth < DEEPEST_STATE and is_plain(type(value)):
        return tuple(state_of(getattr(value, name), depth + 1) for name in attribute_names(value))
    return value


def generated_method(kind: Any, name: str) -> Func | None:
    """In place of the method that Python has made for this very class, if it has."""
    members = vars(kind)
    if "_fields" in members and is_named_tuple(kind):
        if name == "__init__":
            return _initializer(kind, kind.__new__, kind._fields, {}, [])
        if name == "_asdict":
            pairs = ", ".join(f"{each!r}: self.{each}" for each in kind._fields)
            return GeneratedFunc(kind, name, ["def _asdict(self):", f"return {{{pairs}}}"], {})
        return _replacer(kind, name, kind._fields) if name.strip("_") == "replace" else None
    if "__dataclass_fields__" not in members:
        return None
    fields = dataclasses.fields(kind)
    if name == "__replace__":
        return _replacer(kind, name, [each.name for each in fields if each.init])
    if not _is_generated(members.get(name)):
        return None
    if name == "__eq__" or name in _ORDERINGS:
        return _comparer(kind, name, [each.name for each in fields if each.compare])
    return _dataclass_initializer(kind, fields) if name == "__init__" else None


def _dataclass_initializer(kind: Any, fields: tuple[dataclasses.Field[Any], ...]) -> Func:
    makers = {x.name: x.default_factory for x in fields if callable(x.default_factory)}
    makers |= {
        x.name: functools.partial(getattr, x, "default")
        for x in fields
        if not x.init and x.default is not dataclasses.MISSING
    }
    stored = [each.name for each in fields if each.init or each.name in makers]
    taken = inspect.signature(kind.__init__).parameters
    passed = [name for name in kind.__dataclass_fields__ if name in taken and name not in stored]
    ending = [f"_self.__post_init__({', '.join(passed)})"] if hasattr(kind, "__post_init__") else []
    return _initializer(kind, kind.__init__, stored, makers, ending)


def _initializer(
    kind: type, model: Any, stored: Any, makers: dict[str, Any], ending: list[str]
) -> Func:
    """`model` has the parameters, and `makers` give the values that are left out."""
    _, *parameters = inspect.signature(model).parameters.values()
    names = {f"_make_{name}": maker for name, maker in makers.items()}
    heads, values = ["_self"], {name: f"_make_{name}()" for name in makers}
    for each in parameters:
        name = each.name
        if each.kind is each.KEYWORD_ONLY and "*" not in heads:
            heads.append("*")
        names[f"_default_{name}"] = Missing() if name in makers else each.default
        heads.append(name if each.default is each.empty else f"{name}=_default_{name}")
        values[name] = _unless_missing(name, values[name]) if name in makers else name
    body = [f"_self.{name} = {values[name]}" for name in stored]
    lines = [f"def __init__({', '.join(heads)}):", *body, *ending, "pass"]
    return GeneratedFunc(kind, "__init__", lines, {**names, "_isinstance": isinstance})


def _unless_missing(name: str, otherwise: str) -> str:
    return f"{otherwise} if _isinstance({name}, _Missing) else {name}"


def _replacer(kind: type, name: str, fields: Any) -> Func:
    heads = "".join(f", {each}=_missing" for each in fields)
    values = ", ".join(f"{each}={_unless_missing(each, f'_self.{each}')}" for each in fields)
    lines = [f"def {name}(_self{heads}):", f"return _self.__class__({values})"]
    return GeneratedFunc(kind, name, lines, {"_isinstance": isinstance})


def _comparer(kind: type, name: str, fields: list[str]) -> Func:
    """As for tuples, the first members that differ decide."""
    tests = str(name not in ("__lt__", "__gt__"))
    for each in reversed(fields):
        equal = f"self.{each} in [other.{each}]"
        if name in _ORDERINGS:
            tests = f"({tests}) if {equal} else self.{each} {_ORDERINGS[name]} other.{each}"
        else:
            tests = f"{equal} and {tests}"
    is_alike = "isinstance(other, self.__class__) and other.__class__ is self.__class__"
    lines = [f"def {name}(self, other):", f"return ({tests}) if {is_alike} else NotImplemented"]
    return GeneratedFunc(kind, name, lines, {})
