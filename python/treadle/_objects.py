"""The host's answers about classes, objects and tables, which src/front asks for by name."""

import inspect
from collections.abc import Iterator, Sequence
from types import FunctionType, MemberDescriptorType, MethodType, UnionType
from typing import Any

import numpy as np

from . import _adapters, _classes, _core, _tables, types
from ._builtins import Builtin
from ._dataclass import python_class
from ._field import Field, StructField
from ._function import Func
from ._guards import are_same, is_constant, read_global
from ._matrix import Matrix, Vector
from ._ndarray import Ndarray
from ._plain import PlainFunc
from ._reading import Reader
from ._recipe import Fresh, present
from ._struct import Struct
from ._values import Attributes, Binding, Getter, Items, as_python_sees

HEAP_TYPE = 1 << 9  # The flag of a class that Python code has made, and may change.
MOST_CHOSEN_ELEMENTS = 64  # Of a NumPy array that is an item of a list.

_ACCESS = ("__call__", "__getitem__", "__setitem__")

# What Python could have for each sort of run-time value.
_CLASSES_OF: dict[str, tuple[type, ...]] = {
    "number": (int, float),
    "complex": (complex,),
    "vector": (Vector,),
    "matrix": (Matrix,),
    "tuple": (tuple,),
    "list": (list,),
    "struct": (Struct,),
    "array": (np.ndarray, Ndarray, Field, StructField),
}


class ObjectReader(Reader):
    """A method answers NotImplemented where there is no such thing."""

    def __init__(self) -> None:
        super().__init__()
        self._funcs: dict[Any, Func | None] = {}
        self._written: list[_tables.Written] = []
        self._gives_up_objects = False
        self._kept_objects: list[Any] = []  # Those that the kernel has made from constants.
        self._state_before_call: Any = ()
        self._tables: dict[int, tuple[Any, Any]] = {}

    def iterate(self, owner: Any, limit: int) -> Any:
        raise NotImplementedError

    # ---- Callables ----

    def _parts_of(self, method: Any) -> tuple[Any, Any]:
        if isinstance(method, Fresh):
            return self._read(getattr, method, "__func__"), self._read(getattr, method, "__self__")
        return method.__func__, method.__self__

    def as_func(self, callee: Any) -> Any:
        """The func or method that a kernel can inline in place of a Python callable."""
        callee = _adapters.STAND_INS.get(id(callee), callee)
        function = present(callee)
        if isinstance(function, Func | Builtin):
            return function
        if isinstance(function, MethodType):
            function, owner = self._parts_of(callee)
            func = self.as_func(function)
            return Binding(func, owner) if isinstance(func, Func) else NotImplemented
        if not isinstance(function, FunctionType):
            method = self.special_method(callee, "__call__", False, None)
            return method if method is NotImplemented else Binding(method.func, callee)
        if isinstance(callee, Fresh):
            self._fix(callee)
        if not is_constant(function.__globals__):
            self._guard(getattr, function, "__code__")
        if function not in self._funcs:
            self._funcs[function] = PlainFunc(function)
        return self._funcs[function]

    def _generated(self, kind: type, name: str) -> Func | None:
        if name in _classes.GENERATED and (kind, name) not in self._funcs:
            self._funcs[kind, name] = _classes.generated_method(kind, name)
        return self._funcs.get((kind, name))

    # ---- Members of classes. None stands for the object, as that of a method. ----

    def _member(self, kind: Any, name: str, after: Any = None) -> Any:
        """As it is written in the class, or in the first base beyond `after` that has it."""
        if isinstance(kind, types.StructType) and after is None:
            return self._guard(read_global, kind.methods, name)
        bases = python_class(kind).__mro__
        if bases[0].__flags__ & HEAP_TYPE:
            self._guard(_first_member, bases[0], name, python_class(after))
        for base in _bases_after(bases[0], python_class(after)):
            if generated := self._generated(base, name):
                return generated
            if name in vars(base):
                return _adapters.STAND_INS.get(id(vars(base)[name]), vars(base)[name])
        return NotImplemented

    def _member_for(self, owner: Any, name: str, is_class: bool, wanted: Any) -> Any:
        """A captured object costs a guard only if its class has the member."""
        kind = owner if is_class else type(present(owner))
        if not is_class:
            member = _first_member(kind, name, None)
            if not isinstance(_adapters.STAND_INS.get(id(member), member), wanted):
                return NotImplemented
            if not is_constant(present(owner)):
                self._read(getattr, owner, "__class__")
        member = self._member(kind, name)
        return member if isinstance(member, wanted) else NotImplemented

    def special_method(self, owner: Any, name: str, is_class: bool, _: None) -> Any:
        # In arithmetic, an array of another library stands for its numbers.
        is_array = (
            not is_class and name not in _ACCESS and hasattr(type(present(owner)), "__array__")
        )
        member = self._member_for(owner, name, is_class, Func if is_array else Func | FunctionType)
        return member if member is NotImplemented else Binding(self.as_func(member), None)

    def setter(self, owner: Any, name: str, is_class: bool, _: None) -> Any:
        member = self._member_for(
            owner, as_python_sees(name), is_class, object if is_class else property
        )
        if isinstance(member, property):
            if member.fset is None and is_class:
                raise AttributeError(f"the property '{name}' has no setter")
            return Binding(self._accessor(member.fset), None) if member.fset else NotImplemented
        if hasattr(member, "__set__") and not isinstance(member, MemberDescriptorType):
            if not _classes.is_named_tuple(owner):
                raise TypeError(f"a kernel cannot use the descriptor '{name}'; make it a property")
        return NotImplemented

    def _accessor(self, function: Any) -> Func:
        func = self.as_func(function)
        if not isinstance(func, Func):
            raise TypeError("this property is not made of Python functions")
        return func

    def class_attribute(self, kind: Any, name: str, is_class: bool, after: Any) -> Any:
        if name == "__class__":
            return kind
        member = self._member(kind, as_python_sees(name), after)
        if isinstance(member, Func | FunctionType):
            return Binding(self.as_func(member), None)
        if isinstance(member, property):
            return Getter(self._accessor(member.fget), None)
        if isinstance(member, staticmethod):
            return member.__func__
        if isinstance(member, classmethod):
            return MethodType(member.__func__, kind)
        if isinstance(member, MemberDescriptorType):
            return NotImplemented
        if hasattr(type(member), "__get__"):
            raise TypeError(f"a kernel cannot use '{name}', which is a {type(member).__name__}")
        return member

    def overrides(self, kind: Any, base: Any, name: str) -> bool:
        kind, base = python_class(kind), python_class(base)
        if not isinstance(kind, type) or not isinstance(base, type) or not issubclass(kind, base):
            return False
        return not name.startswith("__r") or getattr(kind, name, 0) != getattr(base, name, 0)

    def is_instance(self, kind: Any, classes: Any) -> Any:
        """`kind` is a class, a struct type or a sort of value. It may not be enough to tell."""
        wanted = list(_each_class(present(classes)))
        if isinstance(kind, types.StructType):
            own = (python_class(kind), Struct)
            return any(x is y or _is_subclass(x, y) for x in own for y in wanted)
        options = _CLASSES_OF.get(kind, [kind])
        answers = {any(_is_subclass(each, other) for other in wanted) for each in options}
        return answers.pop() if len(answers) == 1 else NotImplemented

    # ---- Making objects ----

    def initializer(self, kind: Any) -> Any:
        if not isinstance(kind, type):
            return NotImplemented
        if kind in _adapters.INITIALIZERS:
            return self.as_func(_adapters.INITIALIZERS[kind])
        if not _classes.is_plain(kind):
            return NotImplemented
        if inspect.isabstract(kind):
            raise TypeError(f"the class {kind.__name__} is abstract")
        return self.as_func(self._member(kind, "__init__"))

    def is_named_tuple(self, kind: type) -> bool:
        return _classes.is_named_tuple(kind)

    def is_frozen(self, kind: type) -> bool:
        return _classes.is_frozen(kind)

    def parts_of(self, owner: Any) -> Any:
        """The attributes of an object, or the items of a sequence."""
        value = present(owner)
        if _classes.is_plain(type(value)):
            names = self._read(_classes.attribute_names, owner)
            self._read(getattr, owner, "__class__")
            return Attributes(type(value), names, [self._read(getattr, owner, x) for x in names])
        is_small = isinstance(value, np.ndarray) and 0 < value.size <= MOST_CHOSEN_ELEMENTS
        if isinstance(value, list | tuple) or (is_small and value.ndim):
            return Items(self.iterate(owner, len(value) + 1))
        return NotImplemented

    def parts_of_result(self, owner: Any) -> Any:
        """No Python code can see what the kernel does to the result of its own call."""
        is_result = isinstance(owner, Fresh) and owner.is_result
        return self.parts_of_member(owner) if is_result else NotImplemented

    def parts_if_new(self, owner: Any) -> Any:
        kind = type(present(owner))
        if not _classes.is_plain(kind):
            return NotImplemented
        return self.parts_of(owner) if _classes.is_frozen(kind) else self.parts_of_result(owner)

    def parts_if_changed(self, owner: Any) -> Any:
        """Python can do more with an object, so it keeps one unless a compilation has failed."""
        if (
            not isinstance(owner, Fresh)
            or not owner.is_result
            or not _classes.is_plain(type(owner.value))
        ):
            return NotImplemented
        if self._gives_up_objects:
            return self.parts_of(owner)
        self._kept_objects.append(owner.value)
        return NotImplemented

    def refuse_change(self) -> Any:
        """Follows a call that run-time conditions may skip or repeat, but that Python made once."""
        if not are_same(self._state_before_call, _classes.state_of(self._kept_objects)):
            raise RuntimeError("this call changes an object, so the kernel has to make it")
        return NotImplemented

    def parts_of_member(self, owner: Any) -> Any:
        is_own = isinstance(owner, Fresh) and not isinstance(owner.value, np.ndarray)
        if is_own or isinstance(owner, tuple) or _classes.is_frozen(type(owner)):
            return self.parts_of(owner)
        return NotImplemented

    # ---- Tables ----

    def is_sequence(self, owner: Any) -> Any:
        return isinstance(present(owner), Sequence) or NotImplemented

    def as_array(self, owner: Any) -> Any:
        return self.as_table(owner) if isinstance(present(owner), np.ndarray) else NotImplemented

    def as_written_array(self, owner: Any) -> Any:
        """Readings so far would miss the kernel's writes. So this compilation fails, and the next
        treats all arrays in that memory as fields."""
        if not _tables.can_be_read_in_place(owner) or not owner.flags.writeable or not owner.size:
            return NotImplemented
        self._latest_sources = frozenset([_tables.Written.by(owner)])
        raise RuntimeError("this array has to be compiled as a field")

    def _is_written(self, value: Any) -> bool:
        if not self._written or not _tables.can_be_read_in_place(value):
            return False
        return any(each.meets(value) for each in self._written)

    def as_table(self, owner: Any) -> Any:
        if id(owner) not in self._tables:
            self._tables[id(owner)] = owner, self._new_table(owner)
        return self._tables[id(owner)][1]

    def _new_table(self, owner: Any) -> Any:
        value = present(owner)
        if _tables.can_be_read_in_place(owner):
            self._guard(getattr, owner, "dtype")
            self._guard(_core.layout_of, owner)
            return _tables.table_of(owner)
        is_long = isinstance(value, list | tuple) and len(value) > _tables.LONGEST_CHOICE
        is_list = is_long and not self._written and _tables.holds_only_numbers(value)
        if is_list and _tables.has_integer_column(value):
            return NotImplemented
        if not is_list and not hasattr(type(value), "__dlpack__"):
            return NotImplemented
        contents = self._read(_tables.contents_of, owner, is_pure=True)
        return _tables.table_of(_tables.array_with(*contents)) if contents else NotImplemented


def _bases_after(kind: type, after: type | None) -> tuple[type, ...]:
    return kind.__mro__[kind.__mro__.index(after) + 1 if after else 0 :]


def _first_member(kind: type, name: str, after: type | None) -> Any:
    for base in _bases_after(kind, after):
        if name in base.__dict__:
            return base.__dict__[name]
    return None


def _each_class(classes: Any) -> Iterator[Any]:
    if isinstance(classes, tuple | UnionType):
        for each in classes if isinstance(classes, tuple) else classes.__args__:
            yield from _each_class(each)
    else:
        yield python_class(classes)


def _is_subclass(kind: Any, other: Any) -> bool:
    return (
        isinstance(kind, type)
        and not isinstance(other, types.StructType)
        and issubclass(kind, other)
    )
