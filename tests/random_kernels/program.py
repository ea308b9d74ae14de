"""What the generator makes: kernel text, and a description of the arguments that it needs."""

from dataclasses import dataclass, field

INTEGERS = ("i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64")
FLOATS = ("f32", "f64")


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
    arrays: list[Array] = field(default_factory=list)
    scalars: dict[str, str] = field(default_factory=dict)
