"""Random expressions, each of exactly the type that is asked for.

Floats are small multiples of 1/4, so no rounding occurs however they are fused or regrouped.
"Wild" floats can be anything, and go only where the result is defined to the bit.
"""

import itertools
import random

from .program import FLOATS, INTEGERS, Array, Program
from .scalars import CURVE_STEPS, CURVES, TYPES
from .scope import Role

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
# An extent that holds any affine_index.
ROOMY = "(n + 3) * (m + 3) + p"


class Expressions:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.program = Program()
        self.serial_numbers = itertools.count()
        self.functions = []
        # By name, the text of each constant, type and fixed func that the kernel has used.
        self.definitions = {}
        # A few types to a kernel, so that values flow on without a cast at every step.
        self.integers = self.random.sample([*INTEGERS, "i32", "i32", "i32"], self.pick(1, 1, 2, 3))
        # Only plain Python can tell that floats stayed exact, and it cannot draw the same numbers.
        self.program.draws = self.chance(0.06)
        floats = ("f16", "f32") if self.chance(0.12) else ("f32", "f64")
        count = 0 if self.program.draws else self.pick(0, 1, 1, 2)
        self.types = self.integers + self.random.sample(floats, count)
        self.result = self.any_type() if self.chance(0.3) else None
        self.size = self.pick(0, 1, 1, 2, 2, 3)
        self.stride = self.pick(1, 2, 3, "m")
        self.is_affine = self.chance(0.2)
        # Loop variables serve only as plain indices, so that nests can be collapsed.
        self.is_elementwise = not self.is_affine and self.chance(0.15)
        # One kind of error to a kernel: of two, either could be met first.
        self.hazard = self.pick("index", "division", *[None] * 7)
        self.hazard = "assertion" if self.chance(0.04) else self.hazard
        self.program.clamps = self.hazard == "index" and self.chance(0.3)

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def name(self, prefix):
        return f"{prefix}{next(self.serial_numbers)}"

    def any_type(self):
        return self.pick(*self.types)

    # ---- Arrays ----

    def new_array(self, kind, shape, content="plain"):
        twins = ("same", "reversed", "shifted") if shape else ("same",)
        twin = self.pick(*twins) if content == "plain" and self.chance(0.15) else None
        self.program.arrays.append(Array(self.name("a"), kind, shape, content, twin))
        return self.program.arrays[-1]

    def any_array(self, kind, shape):
        """One that is reached only through `element`."""
        return self.new_array(kind, shape)

    def input_array(self, kind, shape, content):
        """One that is never written."""
        for array in self.program.arrays:
            if (array.type, array.shape, array.content) == (kind, shape, content):
                return array.name
        return self.new_array(kind, shape, content).name

    def any_shape(self, scope):
        if self.is_elementwise:
            whole = tuple(size for _, size in scope.indices[:3] if len(size) == 1)
            return self.pick(whole, whole, whole, whole, whole, whole[1:], ())
        if self.is_affine and scope.can_index(ROOMY) and self.chance(0.7):
            return (ROOMY,)
        sizes = list(dict.fromkeys(size for _, size in scope.indices))
        if len(sizes) > 1 and self.chance(0.2):
            return (self.pick(*sizes),)
        if sizes and self.chance(0.8):
            shape = sizes[:3] if self.chance(0.6) else self.random.sample(sizes, len(sizes))[:2]
            # Two axes that grow with n would make the long calls too large.
            is_square = sum("n" in size for size in shape) > 1
            return tuple(shape[: 1 if is_square else self.pick(1, 3, 3)])
        return self.pick((), ("h",), ("h",), ("m",), ("h", "m"), (*sizes[:1], "m"))

    def affine_index(self, scope):
        """Near misses and hits between iterations, for the analysis of dependences."""
        i = self.pick(*scope.variables_below("n"))
        columns = scope.variables_below("m") + scope.variables_below("3")
        column = self.pick(-1, 0, 1, 2, 3, "p", *columns, *columns)
        row = self.pick(f"({i} + 1)", f"({i} + 1)", f"({i} + 1)", f"({i} + 2)", f"(n - {i})")
        return f"{row} * {self.stride} + {column}"

    def listed_index(self, scope, size):
        position, length = scope.indices[-1]
        content = f"{'about' if self.hazard == 'index' else 'below'} {size}"
        kind = self.pick("i32", "i32", "u32", "i64")
        return f"{self.input_array(kind, (length,), content)}[{position}]"

    def index(self, scope, size):
        """An index that is below `size`, unless the kernel is meant to risk an IndexError."""
        if size == ROOMY:
            return self.affine_index(scope)
        known = scope.variables_below(size)
        if self.is_elementwise and known:
            return known[0]
        if self.hazard == "index" and self.chance(0.12):
            base = self.pick(*known) if known else self.pick(*[v for v, _ in scope.indices], "h")
            return self.pick(f"{base} + 1", f"{base} - 1", f"{base} * 2", self.small(scope))
        if scope.returns is None and scope.indices and self.chance(0.1):
            return self.listed_index(scope, size)
        if known and self.chance(0.75):
            return self.pick(*known)
        if known and self.chance(0.6):
            i = self.pick(*known)
            near = (f"ti.max({i} - 1, 0)", f"ti.min({i} + 2, {size} - 1)", f"({i} + 1) % ({size})")
            return self.pick(f"{size} - 1 - {i}", f"{i} // 2", *near)
        if self.chance(0.3):
            return self.pick("0", "0", f"{size} - 1")
        return f"{self.cast(self.value(scope, self.pick(*self.integers), 0), 'i32')} % ({size})"

    def indices(self, scope, array):
        role = scope.roles[array]
        if role.kind == "own":
            return [
                part.format(m=f"({self.index(scope, 'm') if self.hazard != 'index' else 0})")
                if "{m}" in part
                else part
                for part in role.pattern
            ]
        return [self.index(scope, size) for size in array.shape]

    def element(self, scope, array):
        return f"{self.pick(*array.names)}[{', '.join(self.indices(scope, array)) or None}]"

    def usable_arrays(self, scope, kinds):
        """Those that have one of these roles in the loop, or no role yet."""
        return [
            array
            for array in self.program.arrays
            if array.content == "plain"
            and all(map(scope.can_index, array.shape))
            and (array not in scope.roles or scope.roles[array].kind in kinds)
        ]

    def load(self, scope, kind):
        found = [a for a in self.usable_arrays(scope, ("read", "own", "free")) if a.type == kind]
        if found and self.chance(0.85):
            array = self.pick(*found)
        else:
            array = self.any_array(kind, self.any_shape(scope))
        scope.roles.setdefault(array, Role("read" if scope.axes else "free"))
        return self.element(scope, array)

    # ---- Values ----

    def cast(self, text, kind):
        return f"ti.cast({text}, ti.{kind})"

    def constant(self, kind):
        if kind in FLOATS:
            return self.cast(self.random.randint(-8, 8) / 4, kind)
        info = TYPES[kind]
        value = self.pick(0, 1, 1, 2, 3, 4, 7, 8, -1, -2, -5, 31, 100, info.least, info.most)
        return self.cast(int(info.of(value)), kind)

    def leaf(self, scope, kind):
        if self.program.draws and self.chance(0.15):
            return f"ti.random(ti.{kind})"
        names = [name for name, its_type in scope.readable.items() if its_type == kind]
        if names and self.chance(0.45):
            return self.pick(*names[-4:]) if self.chance(0.6) else self.pick(*names)
        if scope.returns is None and len(self.program.arrays) < 24 and self.chance(0.7):
            return self.load(scope, kind)
        if scope.readable and self.chance(0.6):
            name = self.pick(*scope.readable)
            return self.converted(name, scope.readable[name], kind)
        return self.constant(kind)

    def converted(self, text, source, kind):
        if kind in FLOATS and source not in FLOATS:
            text = f"{text} % 9"
        return text if source == kind else self.cast(text, kind)

    def small(self, scope):
        """An i32 from 0 to a few."""
        if scope.indices and not self.is_elementwise and self.chance(0.25):
            return f"({self.pick(*scope.indices)[0]} {self.pick('& 3', '% 5')})"
        value = self.cast(self.value(scope, self.any_type(), self.pick(0, 0, 1)), "i32")
        return f"({value} {self.pick('& 3', '& 7', '% 3', '% 5')})"

    def value(self, scope, kind, depth=None):
        depth = self.random.randint(0, self.size) if depth is None else depth
        if depth <= 0:
            return self.leaf(scope, kind)
        if self.chance(0.35):
            return self.any_type_operation(scope, kind, depth - 1)
        make = self.float_operation if kind in FLOATS else self.integer_operation
        return make(scope, kind, depth - 1)

    def any_type_operation(self, scope, kind, depth):
        def operand(its_type=kind):
            return self.value(scope, its_type, depth)

        form = self.pick("extreme", "select", "if", "cast", "cast", "unary", "truth", "call")
        if form == "extreme":
            return f"ti.{self.pick('min', 'max')}({operand()}, {operand()})"
        if form == "select":
            return f"ti.select({self.condition(scope, depth)}, {operand()}, {operand()})"
        if form == "if":
            return f"({operand()} if {self.condition(scope, depth)} else {operand()})"
        if form == "unary":
            return f"{self.pick('abs', '-')}({operand()})"
        if form == "truth":
            return self.cast(self.condition(scope, depth), kind)
        # Called outside any loop, a function's own loops would be parallel.
        if form == "call" and self.functions and scope.in_loop:
            name, parameters, result = self.pick(*self.functions)
            call = f"{name}({', '.join(operand(p) for p in parameters)})"
            return self.converted(call, result, kind)
        source = self.any_type()
        return self.converted(operand(source), source, kind)

    def divisor(self, scope, kind, depth):
        if self.hazard != "division" and self.chance(0.5):
            return self.cast(int(TYPES[kind].of(self.pick(1, 2, 3, 4, 7, 16, 100, -1, -3))), kind)
        value = self.value(scope, kind, depth)
        risky = self.hazard == "division" and self.chance(0.6)
        return value if risky else f"({value} | {self.cast(1, kind)})"

    def integer_operation(self, scope, kind, depth):
        if depth and self.chance(0.04):
            # Much arithmetic on one value makes vectors pay even when accesses are scattered.
            return f"(({self.value(scope, kind, 0)}) ** 1021)"
        form = self.pick(*"+-*+-*&|^~", "divide", "divide", "shift", "power", "wild", "mixed")
        form = self.pick("popcnt", "bits") if self.chance(0.06) else form
        if self.hazard == "division" and self.chance(0.3):
            form = "divide"
        if form == "wild":
            return self.cast(self.wild(scope, self.pick(*FLOATS), depth), kind)
        if form == "bits":
            return self.bits_of(scope, kind, depth)
        left = self.value(scope, kind, depth)
        if form == "popcnt":
            return self.cast(f"ti.popcnt({left})", kind)
        if form == "~":
            return f"(~{left})"
        if form == "divide":
            spelling = self.pick(
                "({} // {})", "({} % {})", "ti.raw_div({}, {})", "ti.raw_mod({}, {})"
            )
            return spelling.format(left, self.divisor(scope, kind, depth))
        if form == "shift":
            count = self.value(scope, self.pick(*self.integers), depth)
            spelling = self.pick("({} << {})", "({} >> {})", "ti.bit_shr({}, {})")
            return spelling.format(left, self.pick(count, f"({count} & 7)", 1, 5, 31))
        if form == "power":
            return f"(({left}) ** {self.pick(0, 2, 3, self.small(scope))})"
        if form == "mixed":
            right = self.value(scope, self.pick(*INTEGERS), depth)
            form = self.pick(
                *[f"{{}} {op} {{}}" for op in "+-*&"], "ti.min({}, {})", "ti.max({}, {})"
            )
            return self.cast(form.format(left, right), kind)
        return f"({left} {form} {self.value(scope, kind, depth)})"

    def bits_of(self, scope, kind, depth):
        """Of a float or the other integer of this width. A NaN's bits are not defined."""
        real = f"f{kind[1:]}"
        if real in FLOATS and scope.returns is None and self.chance(0.6):
            value = f"ti.max({self.wild_leaf(scope, real)}, -3.0)"
        else:
            value = self.value(scope, f"{'ui'[kind[0] == 'u']}{kind[1:]}", depth)
        return f"ti.bit_cast({value}, ti.{kind})"

    def float_operation(self, scope, kind, depth):
        form = self.pick(*"+-+-*", "divide", "round", "power")
        left = self.value(scope, kind, depth)
        if kind != "f16" and self.chance(0.1):
            call = f"ti.{self.pick(*CURVES)}({left} % 3.0 / 4.0 + 0.125)"
            return f"ti.round({call} / {1 / CURVE_STEPS})"
        if form == "*":
            return f"({left} * {self.pick(2.0, -1.0, self.small(scope))})"
        if form == "divide":
            return f"({left} {self.pick('//', '%')} {self.pick(0.5, 2.0, -1.5, 3.0)})"
        if form == "round":
            function = self.pick("ti.floor", "ti.ceil", "ti.round", "round")
            return f"{function}({left} / {self.pick(1.0, 2.0, 3.0)})"
        if form == "power":
            return f"(ti.floor({left} % 3.0) ** {self.pick(2, self.small(scope))})"
        return f"({left} {form} {self.value(scope, kind, depth)})"

    def wild_leaf(self, scope, kind):
        if self.program.draws and self.chance(0.3):
            return f"ti.random(ti.{kind})"
        if scope.returns is not None:
            return self.cast(self.leaf(scope, self.any_type()), kind)
        size = self.pick(*[size for _, size in scope.indices], "h")
        return f"{self.input_array(kind, (size,), 'wild')}[{self.index(scope, size)}]"

    def wild(self, scope, kind, depth):
        if depth <= 0:
            return self.wild_leaf(scope, kind)
        form = self.pick("/", "/", "extreme", "unary", "narrow", "integer")
        if form == "integer":
            return self.cast(self.value(scope, self.pick(*INTEGERS), depth - 1), kind)
        if form == "narrow":
            return self.cast(self.wild(scope, self.pick(*FLOATS), depth - 1), kind)
        left = self.wild(scope, kind, depth - 1)
        if form == "unary":
            return f"{self.pick('-', 'abs', 'ti.sqrt', 'ti.floor', 'ti.ceil', 'ti.round')}({left})"
        # A computed divisor could be a zero whose sign min and max leave open.
        if form == "/" and scope.returns is None:
            return f"({left} {self.pick('/', '//', '%')} {self.wild_leaf(scope, kind)})"
        return f"ti.{self.pick('min', 'max')}({left}, {self.wild_leaf(scope, kind)})"

    # ---- Conditions ----

    def condition(self, scope, depth=None):
        depth = self.random.randint(0, min(self.size, 2)) if depth is None else depth
        form = self.pick(
            *["compare"] * 4, "index", "uniform", "wild", "chain", "logic", "logic", "gather"
        )
        kind, relation = self.any_type(), self.pick(*COMPARISONS)
        if form == "logic" and depth > 0:
            left, right = self.condition(scope, depth - 1), self.condition(scope, depth - 1)
            return (
                f"({self.pick('', '', 'not ')}({left} {self.pick('and', 'or', '&', '|')} {right}))"
            )
        if form == "index" and scope.indices:
            index, size = self.pick(*scope.indices)
            left = self.pick(index, f"{index} % 3", f"{index} & 1")
            return f"(({left}) {relation} {self.pick(0, 1, 5, f'{size} - 1', f'{size} // 2')})"
        if form == "uniform" and scope.returns is None and scope.indices and self.chance(0.3):
            size = self.pick(*scope.indices)[1]
            return f"{self.input_array('u1', (size,), 'events')}[{self.index(scope, size)}]"
        if form == "uniform" and scope.returns is None:
            return f"({self.pick('n', 'm', 'h')} % 3 {relation} 1)"
        if form == "gather" and scope.returns is None and scope.indices:
            size = self.pick("h", "m", scope.indices[0][1])
            element = (
                f"{self.input_array(kind, (size,), 'events')}[{self.listed_index(scope, size)}]"
            )
            return f"({element} {relation} {self.pick(0, self.leaf(scope, kind))})"
        if form == "compare" and kind not in FLOATS and self.chance(0.25):
            other = self.pick(self.value(scope, self.pick(*INTEGERS), 0), -1)
            return f"({self.value(scope, kind, depth)} {relation} {other})"
        if form == "wild":
            kind = self.pick(*FLOATS)
            return f"({self.wild(scope, kind, depth)} {relation} {self.wild(scope, kind, 0)})"
        text = f"{self.value(scope, kind, depth)} {relation} {self.value(scope, kind, depth - 1)}"
        if form == "chain":
            text += f" {self.pick(*COMPARISONS)} {self.value(scope, kind, 0)}"
        return f"({text})"
