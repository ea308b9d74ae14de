"""Random uses of what the compiler unrolls, inlines or decides: tuples, comprehensions, captured
values, `ti.static`, and funcs that take arrays or call themselves."""

from .compounds import Compounds
from .program import FLOATS
from .scope import Role

FUNCS = {
    "fetch": "def fetch(array: ti.template(), index):\n    return array[index]",
    "order": "def order(x, y):\n    if x < y:\n        return x, y\n    return y, x",
    "alternate": (
        "def alternate(x, y, depth: ti.template()):\n"
        "    if ti.static(depth == 0):\n        return x\n"
        "    else:\n        return y - alternate(y, x, depth - 1)"
    ),
}


class Statics(Compounds):
    def __init__(self, seed):
        super().__init__(seed)
        self.statics = self.pick(0, 0, 0.1, 0.3)  # How often they are chosen.

    def func(self, name):
        self.definitions[name] = f"@ti.func\n{FUNCS[name]}\n"
        return name

    def captured(self, kind):
        name = self.name("K")
        self.definitions[name] = f"{name} = {tuple(self.random.sample(range(9), 3))}"
        return self.cast(self.pick(f"{name}[1]", f"len({name})", f"{name}[0] * 2 + 1"), kind)

    def fetched(self, scope, kind):
        size = self.pick("h", *[size for _, size in scope.indices])
        array = self.new_array(kind, (size,))
        scope.roles[array] = Role("read")
        return f"{self.func('fetch')}({array.name}, {self.index(scope, size)})"

    def comprehension(self, scope, make):
        step, inner = self.name("s"), scope.inner()
        inner.readable[self.cast(step, "i32")] = "i32"
        keep = self.pick("", f" if {step} != 1")
        return f"[{make(inner)} for {step} in ti.static(range(3)){keep}]"

    def value(self, scope, kind, depth=None):
        if depth == 0 or not self.chance(self.statics):
            return super().value(scope, kind, depth)

        def operand(where=scope):
            return Compounds.value(self, where, kind, 0 if depth else self.pick(0, 1))

        form = self.pick("captured", "fetch", "list", "tuple", "logic", "recursion", "library")
        if form == "captured":
            return self.captured(kind)
        if form == "fetch" and scope.returns is None and len(self.program.arrays) < 20:
            return self.fetched(scope, kind)
        if form == "list":
            return f"{self.pick('min', 'max')}({self.comprehension(scope, operand)})"
        if form == "tuple":
            return self.pick("({}, {})[-1]", "{{'p': {}, 'q': {}}}['p']").format(
                operand(), operand()
            )
        if form == "logic" and kind not in FLOATS:
            return f"({operand()} {self.pick('and', 'or')} {operand()})"
        if form == "recursion":
            return f"{self.func('alternate')}({operand()}, {operand()}, {self.pick(0, 1, 3)})"
        return f"ti.math.clamp({operand()}, {self.cast(1, kind)}, {self.cast(5, kind)})"

    def condition(self, scope, depth=None):
        if depth == 0 or not self.chance(self.statics):
            return super().condition(scope, depth)
        if self.chance(0.5):
            tests = self.comprehension(scope, lambda inner: self.condition(inner, 0))
            return f"{self.pick('any', 'all')}({tests})"
        kind = self.any_type()
        items = ", ".join(self.leaf(scope, kind) for _ in range(3))
        return f"({self.leaf(scope, kind)} {self.pick('in', 'not in')} ({items}))"

    def unpacking(self, scope):
        kind = self.any_type()
        names = [name for name, its_type in scope.assignable.items() if its_type == kind]
        if len(names) > 1 and self.chance(0.5):
            a, b = self.random.sample(names, 2)
            return [f"{a}, {b} = {b}, {a} + {self.leaf(scope, kind)}"]
        pair = f"{self.func('order')}({self.value(scope, kind)}, {self.value(scope, kind)})"
        a, b = self.name("v"), self.name("v")
        scope.declare(a, kind)
        scope.declare(b, kind)
        return [f"{a}, {b} = {pair}"]

    def named_test(self, scope):
        name, kind = self.name("v"), self.any_type()
        head = f"if ({name} := {self.value(scope, kind)}) > {self.leaf(scope, kind)}:"
        inner = scope.inner()
        inner.declare(name, kind)
        return [head, *self.block(inner, 1)]

    def boolean_local(self, scope):
        name = self.name("b")
        lines = [f"{name} = {self.condition(scope)}", f"if {self.condition(scope)}:"]
        lines.append(f"    {name} {self.pick('= not', '&=', '|=', '^=')} {self.condition(scope)}")
        return [*lines, f"if {name}:", *self.block(scope.inner(), 1)]

    def static_branch(self, scope):
        name = self.name("c")
        lines = [f"{name} = ti.static({self.pick(1, 2)})", f"if ti.static({name} == 1):"]
        return [*lines, *self.block(scope.inner(), 1), "else:", *self.block(scope.inner(), 1)]

    def statement(self, scope):
        if scope.depth > 3 or not self.chance(self.statics):
            return super().statement(scope)
        forms = (self.unpacking, self.named_test, self.boolean_local, self.static_branch)
        return self.pick(*forms)(scope)
