"""What the generator makes: kernel text, and a description of the arguments that it needs."""

import math
from dataclasses import dataclass, field

INTEGERS = ("i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64")
FLOATS = ("f16", "f32", "f64")


def type_text(kind, element=()):
    if not element:
        return f"ti.{kind}"
    maker = "vector" if len(element) == 1 else "matrix"
    return f"ti.types.{maker}({', '.join(map(str, element))}, ti.{kind})"


@dataclass
class Field:
    """How an array is made, if it is passed as a field."""

    offset: int
    layout: str
    is_transposed: bool
    # The parameter, if the array is one member of a struct field.
    record: str | None = None


@dataclass(eq=False)
class Array:
    name: str
    type: str
    # In terms of the sizes n, m, p and h. Only n can be zero.
    shape: tuple[str, ...]
    # "plain", "wild" (floats that are not kept exact), "events", "permutation", "offsets", or
    # indices: "below n" are in range for an extent of n, and "about n" may not all be.
    content: str = "plain"
    # A second parameter on the same memory: "same", "reversed" or "shifted".
    twin: str | None = None
    # The shape of an element that is a vector or a matrix.
    element: tuple[int, ...] = ()
    field: Field | None = None

    @property
    def names(self):
        return [self.name, f"{self.name}_twin"] if self.twin else [self.name]

    @property
    def is_tangled(self):
        return self.twin in ("reversed", "shifted")


@dataclass
class Program:
    text: str = ""
    # Whether an index out of range stands for the nearest element, and is no error.
    clamps: bool = False
    draws: bool = False
    arrays: list[Array] = field(default_factory=list)
    scalars: dict[str, str] = field(default_factory=dict)
    # Parameters that are vectors or matrices: the type of their scalars, and their shape.
    vectors: dict[str, tuple[str, tuple[int, ...]]] = field(default_factory=dict)

    @property
    def has_fields(self):
        return any(array.field for array in self.arrays)

    def parameter_count(self):
        return len(self.parameters()) + sum(math.prod(s) - 1 for _, s in self.vectors.values())

    def parameters(self):
        scalars = dict.fromkeys("nmph", "i32") | self.scalars
        found = {name: type_text(kind) for name, kind in scalars.items()}
        found |= {name: type_text(*vector) for name, vector in self.vectors.items()}
        for a in self.arrays:
            if a.field:
                found[a.field.record or a.name] = "ti.template()"
            else:
                annotation = f"ti.types.ndarray({type_text(a.type, a.element)}, {len(a.shape)})"
                found |= dict.fromkeys(a.names, annotation)
        return [f"{name}: {annotation}" for name, annotation in found.items()]
