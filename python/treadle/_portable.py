"""Lets a pickle hold the functions and classes behind kernels, funcs and dataclasses.

Their names are bound to what the decorators made, so no pickler would find them.
If one can be reached from its module, it is given the name by which it can, such as
`step.__wrapped__`. The pickler then treats it as any other: pickle stores the name, and cloudpickle
may store its value. If it cannot, it is stored as its text and the values of the names in that.
"""

import ast
import contextlib
import dis
import importlib
import operator
import os
import sys
import weakref
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from . import _sources
from ._core import CompileError
from ._function import class_around
from ._pickling import Reduced, reduced, restores
from ._plain import PlainFunc
from .types import StructType

# The ways from what a name is bound to, to the function or class that was written under that name.
WAYS_IN = ["", ".__wrapped__", ".__func__", ".python_class"]
WAYS_IN += [f".{part}{way}" for part in ("fget", "fset") for way in WAYS_IN[:2]]
DESCRIPTORS = {kind.__name__: kind for kind in (property, staticmethod, classmethod)}

restores("module")(importlib.import_module)
restores("descriptor")(lambda kind, *functions: DESCRIPTORS[kind](*functions))
restores("itself")(lambda value: value)
restores("drafted")(operator.attrgetter("made"))


class StandIn:
    """Is pickled in place of something, which is what comes out."""

    def __init__(self, kind: str, *parts: Any) -> None:
        self._reduced = reduced(kind, *parts)

    def __reduce__(self) -> Reduced:
        return self._reduced


def look_up(module: str | None, path: str) -> Any:
    """It imports nothing, and gives None if there is no such thing."""
    try:
        return operator.attrgetter(path)(sys.modules[module or ""])
    except (KeyError, AttributeError):
        return None


def _path_to(value: FunctionType | type) -> str | None:
    names = [value.__qualname__, *([] if isinstance(value, type) else [value.__code__.co_qualname])]
    paths = (name + way for name in names for way in WAYS_IN)
    return next((path for path in paths if look_up(value.__module__, path) is value), None)


class _Reachable:
    def __init__(self, value: Any, path: str) -> None:
        self.value, self.path = value, path

    def __reduce_ex__(self, protocol: Any) -> Reduced:
        if protocol < 4:  # Those would pickle each object on the path, and so never end.
            return reduced("name", self.value.__module__, self.path)
        self.value.__qualname__ = self.path
        if isinstance(self.value, type):
            _key_of(self.value)  # If it goes by value, it is then recognised when it comes back.
        return reduced("itself", self.value)


def _inside_descriptor(value: Any) -> tuple[Any, ...]:
    return (value.fget, value.fset) if type(value) is property else (value.__func__,)


def portable(value: Any, text: _sources.Text | None = None) -> Any:
    """What to pickle for a value. `text` is a function's, if that is known."""
    if isinstance(value, ModuleType):
        return StandIn("module", value.__name__)
    if type(value) in DESCRIPTORS.values():
        return StandIn(
            "descriptor", type(value).__name__, *map(portable, _inside_descriptor(value))
        )
    is_class = isinstance(value, type) and "__struct_members__" in vars(value)
    if not is_class and not isinstance(value, FunctionType):
        return value
    if path := _path_to(value):
        return _Reachable(value, path)
    try:
        return _drafted(value, text if is_class or text else _text_of(value))
    except (CompileError, OSError):  # With no text, it is the pickler's to store or to refuse.
        return value


def _text_of(function: FunctionType) -> _sources.Text:
    source = PlainFunc(function)
    return source.text, source.first_line


def attach_texts_in_main() -> None:
    """cloudpickle takes the plain functions of `__main__` by value, and kernels inline them."""
    waiting = list(vars(sys.modules["__main__"]).values())
    seen: set[int] = set()
    while waiting:
        kind = type(value := waiting.pop())
        if kind in DESCRIPTORS.values():
            waiting.extend(_inside_descriptor(value))
        elif id(value) in seen or not issubclass(kind, type | FunctionType | StructType):
            continue
        elif issubclass(kind, StructType):
            waiting.extend(value.methods.values())
        elif value.__module__ == "__main__" and kind is not FunctionType:
            waiting.extend(vars(value).values())
        elif value.__module__ == "__main__":
            with contextlib.suppress(CompileError, OSError):  # It may never be inlined.
                _sources.attach(value, _text_of(value))
        seen.add(id(value))


# ---- By value. A draft is made first and filled in after, since its parts may refer to it. ----


class _Original:
    """A pickler must meet one of these for each function or class, to notice that it has."""

    def __init__(self, value: Any, text: _sources.Text | None) -> None:
        self.value, self.text = value, text

    def __reduce__(self) -> Reduced:
        value = self.value
        if self.text:
            code = value.__code__
            place = code.co_filename, code.co_qualname, code.co_freevars
            draft, parts = reduced("function", *self.text, *place), _parts_of(value, self.text[0])
        else:
            bases = tuple(map(portable, value.__bases__))
            draft = reduced("class", _key_of(value), value.__name__, bases)
            parts = {name: x for name, x in vars(value).items() if name not in _NOT_COPIED}
        return *draft, None, None, iter([(key, portable(x)) for key, x in parts.items()])


_originals: "weakref.WeakValueDictionary[int, _Original]" = weakref.WeakValueDictionary()


def _drafted(value: Any, text: _sources.Text | None = None) -> StandIn:
    return StandIn("drafted", _originals.setdefault(id(value), _Original(value, text)))


def _definition_in(text: str) -> Any:
    """The `def`, which may be indented, with its lines counted from 2."""
    tree: Any = ast.parse(f"if 1:\n{text}" if text[0].isspace() else f"\n{text}")
    return tree.body[0].body[0] if text[0].isspace() else tree.body[0]


def _globals_among(names: Any, function: FunctionType) -> Iterator[tuple[str, Any]]:
    for name in sorted(names):
        try:
            yield name, function.__globals__[name]
        except KeyError:
            continue


def annotation_globals(function: FunctionType, text: str) -> dict[str, Any]:
    """What the annotations of its locals name. The compiler reads those, though Python does not."""
    nodes = (x.annotation for x in ast.walk(_definition_in(text)) if isinstance(x, ast.AnnAssign))
    names = {each.id for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name)}
    return dict(_globals_among(names, function))


def _parts_of(function: FunctionType, text: str) -> dict[str, Any]:
    """The values of the names that it uses and, after a dot, of its own attributes."""
    code = function.__code__
    steps = (step for each in _sources.code_inside(code) for step in dis.get_instructions(each))
    names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    parts = annotation_globals(function, text) | dict(_globals_among(names, function))
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    parts |= {name: cell.cell_contents for name, cell in cells if cell != CellType()}
    own = ("__defaults__", "__kwdefaults__", "__annotations__", "__module__", "__doc__")
    return parts | {f".{name}": getattr(function, name) for name in own}


def _compiled(text: str, first_line: int, path: str, name: str, free: tuple[str, ...]) -> CodeType:
    """Python compiles the `def` inside a function and a class like its own, and runs none of it."""
    definition, owner = _definition_in(text), class_around(name)
    ast.increment_lineno(definition, first_line - 2)
    parameters = ", ".join(each for each in free if each != "__class__")
    tree: Any = ast.parse(f"def outer({parameters}):\n class {owner or '_'}: pass")
    (tree.body[0].body[0] if owner else tree.body[0]).body = [definition]
    tree.body[0].name = "<outer>"
    inside = _sources.code_inside(compile(tree, path, "exec", dont_inherit=True))
    code = next(each for each in inside[3 if owner else 2 :] if each.co_name == definition.name)
    return code.replace(co_qualname=name)


@restores("function")
class _FunctionDraft:
    def __init__(self, text: str, first_line: int, *place: Any) -> None:
        code = _compiled(text, first_line, *place)
        self._cells = {name: CellType() for name in code.co_freevars}
        self.made = FunctionType(code, {}, closure=tuple(self._cells.values()))
        _sources.attach(self.made, (text, first_line))

    def __setitem__(self, name: str, value: Any) -> None:
        if name.startswith("."):
            setattr(self.made, name[1:], value)
        elif name in self._cells:
            self._cells[name].cell_contents = value
        else:
            self.made.__globals__[name] = value


# A class has a key, so that all copies of it in a process are one class to `isinstance`.
_NOT_COPIED = ("__dict__", "__weakref__", "__annotations__")
_classes: "weakref.WeakValueDictionary[str, type]" = weakref.WeakValueDictionary()


def _key_of(cls: type) -> str:
    key: str = vars(cls).get("__struct_key__") or os.urandom(16).hex()
    cls.__struct_key__, _classes[key] = key, cls  # type: ignore[attr-defined]
    return key


def original_of(cls: type) -> type:
    """A pickler may have copied a class that this process has."""
    return _classes.get(vars(cls).get("__struct_key__", ""), cls)


@restores("class")
class _ClassDraft:
    def __init__(self, key: str, name: str, bases: tuple[type, ...]) -> None:
        self._is_new = key not in _classes
        self.made = _classes.setdefault(key, _classes.get(key) or type(name, bases, {}))

    def __setitem__(self, name: str, value: Any) -> None:
        if self._is_new:
            setattr(self.made, name, value)
