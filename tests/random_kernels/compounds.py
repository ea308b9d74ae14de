"""Random vectors, matrices, structs and fields.

The scalars of a local are declared by names such as `v3[0]` and `r5.b[1]`, so all that is done
with a scalar local is done with them too. The whole may be used while all of its scalars may.
"""

import itertools

from .expressions import COMPARISONS
from .program import FLOATS, Field, type_text
from .scope import Role
from .statements import SYMBOLS, Statements

ELEMENTS = ((2,), (3,), (3,), (4,), (2, 2), (2, 3), (3, 3))

NUDGE = """\
@ti.func
def nudge(v: ti.template(), w, k=1):
    w[0] = w[0] + w[k]
    v[k] -= w[0]
    return w
"""


def scalars_of(name, element):
    places = itertools.product(*map(range, element))
    return [f"{name}[{', '.join(map(str, place))}]" for place in places] if element else [name]


class Compounds(Statements):
    def __init__(self, seed):
        super().__init__(seed)
        self.elements = self.random.sample(ELEMENTS, self.pick(0, 0, 0, 1, 2))
        self.has_fields = self.chance(0.12)
        self.has_scratch, self.scratch = self.chance(0.15), []
        self.members = {name: (self.any_type(), self.pick((), *self.elements)) for name in "abc"}

    # ---- Arrays ----

    def any_array(self, kind, shape, element=None):
        array = self.new_array(kind, shape)
        array.element = element or self.pick((), *self.elements)
        if array.element and array.twin:
            array.twin = "same"
        if self.has_fields and "n" not in "".join(shape[1:]) and self.chance(0.6):
            array.twin, array.field = None, self.any_field(array)
        elif self.has_scratch and not array.element and self.chance(0.4):
            array.twin = None
            self.scratch.append(array)
        return array

    def any_field(self, array):
        records = [a.field for a in self.program.arrays if a.field and a.shape == array.shape]
        if records and records[-1].record and self.chance(0.7):
            return records[-1]
        # Clamping goes by the position, so the offset would only move the same test.
        offset = self.pick(0, 0, -3, 5) if array.shape and not self.program.clamps else 0
        record = self.name("r") if self.chance(0.4) else None
        return Field(offset, self.pick("AOS", "SOA"), not record and self.chance(0.3), record)

    def whole_element(self, scope, array):
        indices, field = self.indices(scope, array), array.field
        if field and field.offset:
            indices = [f"{self.cast(index, 'i32')} + {field.offset}" for index in indices]
        group = indices[0].removesuffix("[0]") if indices else None
        axes = [name for name, _ in scope.indices if name.startswith(f"{group}[")]
        key = group if axes and indices == axes else ", ".join(indices) or None
        if not (field and field.record):
            return f"{self.pick(*array.names)}[{key}]"
        record = field.record
        return self.pick(f"{record}[{key}].{array.name}", f"{record}.{array.name}[{key}]")

    def element(self, scope, array):
        whole = self.whole_element(scope, array)
        return self.component(scope, whole, array.element) if array.element else whole

    def component(self, scope, text, element):
        if len(element) == 1 and self.chance(0.3):
            return f"{text}.{self.pick(*'xyzw'[: element[0]])}"
        often = 0.6 if element == (3, 3) else 0.15  # One so large goes in memory if it is indexed.
        indices = [
            f"{self.small(scope)} % {size}" if self.chance(often) else self.random.randrange(size)
            for size in element
        ]
        return f"{text}[{', '.join(map(str, indices))}]"

    # ---- Values ----

    def wholes(self, scope, wanted, among):
        return [
            name
            for name, (its_type, scalars) in scope.compounds.items()
            if wanted in (its_type, None) and all(scalar in among for scalar in scalars)
        ]

    def vector_array(self, scope, kind, element, roles):
        found = self.usable_arrays(scope, roles)
        found = [a for a in found if (a.type, a.element) == (kind, element)]
        if found and self.chance(0.8):
            return self.pick(*found)
        return self.any_array(kind, self.any_shape(scope), element)

    def vector_leaf(self, scope, kind, element):
        names = self.wholes(scope, (kind, element), scope.readable)
        if names and self.chance(0.5):
            return self.pick(*names)
        if scope.returns is None and len(self.program.arrays) < 20 and self.chance(0.6):
            array = self.vector_array(scope, kind, element, ("read", "own", "free"))
            scope.roles.setdefault(array, Role("read" if scope.axes else "free"))
            return self.whole_element(scope, array)
        if self.chance(0.2):
            return f"{type_text(kind, element)}({self.leaf(scope, kind)})"
        if len(element) == 2:
            rows = [self.vector_leaf(scope, kind, element[1:]) for _ in range(element[0])]
            return f"ti.Matrix.rows([{', '.join(rows)}])"
        return f"ti.Vector([{', '.join(self.leaf(scope, kind) for _ in range(element[0]))}])"

    def vector(self, scope, kind, element, depth=None):
        depth = self.random.randint(0, min(self.size, 2)) if depth is None else depth
        if depth <= 0:
            return self.vector_leaf(scope, kind, element)

        def operand(its_type=kind, shape=element):
            return self.vector(scope, its_type, shape, depth - 1)

        form = self.pick("pair", "pair", "scalar", "call", "select", "cast", "rearrange")
        symbol = self.pick(*"+-" if kind in FLOATS else "+-*&|^")
        if form == "pair":
            return f"({operand()} {symbol} {operand()})"
        if form == "scalar":
            sides = self.random.sample([operand(), self.value(scope, kind, depth - 1)], 2)
            return f"({sides[0]} {symbol} {sides[1]})"
        if form == "call":
            text = self.pick("ti.min({}, {})", "ti.max({}, {})", "abs({})", "(-{})")
            return text.format(*(operand() for _ in range(text.count("{}"))))
        if form == "select" and self.chance(0.5):
            return f"({operand()} if {self.condition(scope, 0)} else {operand()})"
        if form == "select":
            return f"ti.select({self.compared(scope, element)}, {operand()}, {operand()})"
        if form == "cast":
            source = self.any_type()
            return self.converted(operand(source), source, kind)
        return self.rearranged(scope, kind, element, depth - 1)

    def rearranged(self, scope, kind, element, depth):
        def operand(*shape):
            return self.vector(scope, kind, shape, depth)

        rows, form = element[0], self.pick("product", "part", "other")
        if form == "product":
            return f"({operand(rows, 2)} @ {operand(2, *element[1:])})"
        if len(element) == 2 and form == "part":
            return f"{operand(*element[::-1])}.transpose()"
        if len(element) == 2:
            return f"{operand(rows)}.outer_product({operand(element[1])})"
        if form == "part":
            return f"{operand(2, rows)}[{self.pick(0, 1, f'{self.small(scope)} & 1')}, :]"
        if rows == 3 and self.chance(0.5):
            return f"{operand(3)}.cross({operand(3)})"
        return f"{operand(3)}.{''.join(self.random.choices('xyz', k=rows))}"

    def compared(self, scope, element):
        kind = self.any_type()
        left, right = (self.vector_leaf(scope, kind, element) for _ in range(2))
        return f"({left} {self.pick(*COMPARISONS)} {right})"

    def any_type_operation(self, scope, kind, depth):
        if not self.elements or self.chance(0.6):
            return super().any_type_operation(scope, kind, depth)
        element = self.pick(*self.elements)
        whole = self.vector(scope, kind, element, depth)
        if self.chance(0.3):
            return self.component(scope, whole, element)
        if len(element) == 1 and self.chance(0.3):
            return f"{whole}.dot({self.vector_leaf(scope, kind, element)})"
        square = ("trace", "determinant") if element == (2, 2) else ()
        return f"{whole}.{self.pick('sum', 'min', 'max', 'norm_sqr', *square)}()"

    def condition(self, scope, depth=None):
        if not self.elements or self.chance(0.9):
            return super().condition(scope, depth)
        return f"{self.compared(scope, self.pick(*self.elements))}.{self.pick('any', 'all')}()"

    # ---- Statements ----

    def compound_parameter(self, scope):
        if self.elements and self.chance(0.3):
            name, kind, element = self.name("u"), self.any_type(), self.pick(*self.elements)
            self.program.vectors[name] = (kind, element)
            scope.readable |= dict.fromkeys(scalars_of(name, element), kind)
            scope.compounds[name] = ((kind, element), scalars_of(name, element))

    def declare_compound(self, scope, name, kind, element):
        for scalar in scalars_of(name, element):
            scope.declare(scalar, kind)
        if element:
            scope.compounds[name] = ((kind, element), scalars_of(name, element))

    def any_declaration(self, scope):
        if not self.elements:
            return self.declaration(scope)
        if self.chance(0.3):
            return self.struct_declaration(scope)
        name, kind, element = self.name("v"), self.any_type(), self.pick(*self.elements)
        line = f"{name} = {self.vector(scope, kind, element)}"
        self.declare_compound(scope, name, kind, element)
        return [line]

    def struct_value(self, scope):
        names = self.wholes(scope, "struct", scope.readable)
        if names and self.chance(0.5):
            return self.pick(*names)
        declared = ", ".join(f"{name}={type_text(*each)}" for name, each in self.members.items())
        self.definitions["Record"] = f"Record = ti.types.struct({declared})"
        given = [
            f"{name}={self.vector(scope, kind, element) if element else self.value(scope, kind)}"
            for name, (kind, element) in self.members.items()
            if self.chance(0.7)
        ]
        return f"Record({', '.join(given)})"

    def struct_declaration(self, scope):
        name = self.name("v")
        line, before = f"{name} = {self.struct_value(scope)}", len(scope.assignable)
        for member, (kind, element) in self.members.items():
            self.declare_compound(scope, f"{name}.{member}", kind, element)
        scope.compounds[name] = ("struct", list(scope.assignable)[before:])
        return [line]

    def change_whole(self, scope, place, kind, element):
        operator = self.pick("add", "sub", "min", "max", *() if kind in FLOATS else ("mul", "xor"))
        term = self.vector(scope, kind, element)
        if self.chance(0.4):
            return [f"{place} = {term}"]
        if len(element) == 1 and self.chance(0.2):
            return [f"{place}.yx = {term}.xy"]
        return self.update_whole(place, operator, term)

    def update_whole(self, place, operator, term):
        if operator in SYMBOLS and self.chance(0.7):
            return [f"{place} {SYMBOLS[operator]}= {term}"]
        return [f"ti.atomic_{operator}({place}, {term})"]

    def scratch_declarations(self):
        """For the start of the kernel, since these arrays are no parameters."""
        self.program.arrays = [array for array in self.program.arrays if array not in self.scratch]
        shapes = ["".join(f"{size}, " for size in array.shape) for array in self.scratch]
        return [f"{a.name} = ti.scratch(ti.{a.type}, ({s}))" for a, s in zip(self.scratch, shapes)]

    def private_scratch(self, scope):
        name, kind = self.name("t"), self.any_type()
        lines = [f"{name} = ti.scratch(ti.{kind}, ({self.pick(3, 'p + 2')},))"]
        lines += self.change(scope, f"{name}[{self.small(scope)} % 3]", kind)
        for scalar in scalars_of(name, (3,)):
            scope.declare(scalar, kind)
        return lines

    def compound_assignment(self, scope):
        names = self.wholes(scope, None, scope.assignable)
        if not names:
            return self.any_declaration(scope) + self.compound_assignment(scope)
        name = self.pick(*names)
        if scope.compounds[name][0] == "struct":
            return [f"{name} = {self.struct_value(scope)}"]
        kind, element = scope.compounds[name][0]
        if self.chance(0.3):
            return self.change(scope, self.component(scope, name, element), kind)
        if len(element) == 1 and self.chance(0.3):
            self.definitions["nudge"] = NUDGE
            keyword = self.pick("", ", k=0")
            return [f"nudge({name}, {self.vector(scope, kind, element)}{keyword})"]
        return self.change_whole(scope, name, kind, element)

    def compound_store(self, scope):
        found = self.usable_arrays(scope, ("own", "free", "reduce"))
        found = [array for array in found if array.element and array in scope.roles]
        if not found:
            return self.store(scope)
        array = self.pick(*found)
        place, role = self.whole_element(scope, array), scope.roles[array]
        if role.kind != "reduce":
            return self.change_whole(scope, place, array.type, array.element)
        if role.operator == "mul" and array.type in FLOATS:
            return self.reduction(scope)
        return self.update_whole(
            place, role.operator, self.vector(scope, array.type, array.element)
        )

    def statement_options(self, scope):
        options = super().statement_options(scope)
        if self.has_scratch and scope.returns is None:
            options.append(self.private_scratch)
        if self.elements:
            options += [self.any_declaration, self.compound_assignment] * 2
            options += [self.compound_store] * 3 * (scope.returns is None)
        return options
