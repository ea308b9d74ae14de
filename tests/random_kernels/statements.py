"""Random statements, each of which keeps to the roles that its scope gives to shared data."""

from .expressions import Expressions
from .program import FLOATS
from .scope import Role

SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^"}
MAX_DEPTH = 5
MAX_INNER_LOOPS = 2


def indented(lines):
    return [f"    {line}" for line in lines]


class Statements(Expressions):
    """Each statement method returns lines of text."""

    # ---- Assignments ----

    def declaration(self, scope):
        name, kind = self.name("v"), self.any_type()
        annotation = f": ti.{kind}" if self.chance(0.1) else ""
        line = f"{name}{annotation} = {self.value(scope, kind)}"
        scope.declare(name, kind)
        return [line]

    def any_operator(self, kind):
        bitwise = () if kind in FLOATS else ("and", "or", "xor")
        return self.pick("add", "add", "add", "min", "max", "mul", *bitwise)

    def term(self, scope, kind, operator):
        """Products and bit masks get terms that do not soon wipe out what came before."""
        if operator == "mul" and kind in FLOATS:
            return self.cast(f"ti.select({self.condition(scope)}, -1.0, 1.0)", kind)
        value = self.value(scope, kind)
        if operator == "mul":
            return f"({value} | {self.cast(1, kind)})"
        if operator in ("and", "or") and self.chance(0.7):
            bit = f"({self.cast(1, kind)} << ({value} & 63))"
            return bit if operator == "or" else f"(~{bit})"
        return value

    def update(self, scope, place, kind, operator, plain):
        term = self.term(scope, kind, operator)
        if operator == "add" and self.chance(0.25):
            operator = "sub"
        if not plain:
            if operator in SYMBOLS and self.chance(0.7):
                return [f"{place} {SYMBOLS[operator]}= {term}"]
            return [f"ti.atomic_{operator}({place}, {term})"]
        left, right = (place, term) if operator == "sub" or self.chance(0.7) else (term, place)
        if operator in SYMBOLS:
            return [f"{place} = {left} {SYMBOLS[operator]} {right}"]
        return [f"{place} = ti.{operator}({left}, {right})"]

    def change(self, scope, place, kind):
        """Any change to a place that no other iteration touches meanwhile."""
        if self.chance(0.5):
            return [f"{place} = {self.value(scope, kind)}"]
        operator = self.any_operator(kind)
        if self.chance(0.1):
            old = self.name("v")
            line = f"{old} = ti.atomic_{operator}({place}, {self.term(scope, kind, operator)})"
            scope.declare(old, kind)
            return [line]
        if kind not in FLOATS and self.chance(0.1):
            return [f"{place} {self.pick('//', '%', '>>', '<<')}= {self.divisor(scope, kind, 0)}"]
        return self.update(scope, place, kind, operator, self.chance(0.3))

    def assignment(self, scope):
        if not scope.assignable:
            return self.declaration(scope)
        name = self.pick(*scope.assignable)
        return self.change(scope, name, scope.assignable[name])

    def owned_part(self, scope):
        """A shape, and indices into it that differ between any two parallel iterations."""
        names, sizes = zip(*scope.axes)
        i, size = scope.axes[0]
        options = [(sizes, names)] * 6 + [(sizes[::-1], names[::-1])]
        options.append((sizes, (f"{size} - 1 - {i}", *names[1:])))
        options.append(((f"2 * {size} + 1", *sizes[1:]), (f"2 * {i} + 1", *names[1:])))
        if len(names) == 2:
            options.append(((" * ".join(sizes),), (f"{i} * {sizes[1]} + {names[1]}",)))
        if len(names) == 1:
            options += [((size, "m"), (i, "{m}"))] * 3 + [(("m", size), ("{m}", i))] * 2
            options.append(((f"{size} * m",), (f"{i} * m + {{m}}",)))
        if len(names) == 1 and self.is_affine:
            options += [((f"3 * {size}",), (f"3 * {i} + {{m}} % 3",))] * 4
        if self.is_elementwise:
            return options[0]
        if self.chance(0.1):
            order = self.input_array("i32", (size,), "permutation")
            return sizes, (f"{order}[{i}]", *names[1:])
        return self.pick(*options)

    def claim_array(self, scope, shape, role):
        """Gives the role to an array that this loop does not use yet."""
        unused = [a for a in self.usable_arrays(scope, ()) if a.shape == shape and not a.is_tangled]
        if unused and self.chance(0.6):
            array = self.pick(*unused)
        else:
            array = self.any_array(self.any_type(), shape)
            array.twin = None if array.is_tangled and scope.axes else array.twin
        scope.roles[array] = role
        return array

    def array_in_role(self, scope, kinds):
        found = [a for a in self.usable_arrays(scope, kinds) if a in scope.roles]
        return self.pick(*found) if found and self.chance(0.7) else None

    def store(self, scope):
        array = self.array_in_role(scope, ("own", "free"))
        if not array and scope.axes:
            shape, pattern = self.owned_part(scope)
            array = self.claim_array(scope, shape, Role("own", pattern))
        elif not array:
            array = self.claim_array(scope, self.any_shape(scope), Role("free"))
        return self.change(scope, self.element(scope, array), array.type)

    def reduction(self, scope):
        if scope.shared and self.chance(0.5):
            name = self.pick(*scope.shared)
            kind, role = scope.shared[name]
            return self.update(scope, name, kind, role.operator, self.chance(0.4))
        array = self.array_in_role(scope, ("reduce",))
        if not array:
            array = self.claim_array(scope, self.any_shape(scope), Role("reduce"))
            scope.roles[array].operator = self.any_operator(array.type)
        place = self.element(scope, array)
        plain = not (array.twin or array.shape or array.element) and self.chance(0.3)
        return self.update(scope, place, array.type, scope.roles[array].operator, plain)

    def ticket(self, scope):
        """Whoever draws which ticket, the sum of the tickets is the same."""
        counter = self.claim_array(scope, self.pick((), ("h",)), Role("taken"))
        total = self.new_array(self.any_type(), ())
        scope.roles[total] = Role("taken")
        drawn = f"ti.atomic_add({self.element(scope, counter)}, {self.cast(1, counter.type)})"
        return [f"{total.name}[None] += {self.cast(self.cast(drawn, 'i64') + ' & 3', total.type)}"]

    # ---- Control ----

    def block(self, scope, length=None):
        lines = []
        for _ in range(length or self.random.randint(1, 1 + (self.size + 1) // 2)):
            lines += self.statement(scope)
        if scope.assignable and self.chance(0.2):
            lines += self.observe(scope, self.pick(*scope.assignable))
        return indented(lines)

    def branch(self, scope):
        test = self.value(scope, self.any_type()) if self.chance(0.1) else self.condition(scope)
        lines = [f"if {test}:", *self.arm(scope)]
        while self.chance(0.15):
            lines += [f"elif {self.condition(scope)}:", *self.arm(scope)]
        if self.chance(0.4):
            lines += ["else:", *self.arm(scope)]
        return lines

    def arm(self, scope):
        inner = scope.inner()
        lines = self.block(inner)
        return (
            lines + indented([self.way_out(inner)]) if scope.exits and self.chance(0.2) else lines
        )

    def way_out(self, scope):
        word = self.pick(*scope.exits)
        result = scope.returns or self.result
        return f"return {self.value(scope, result)}" if word == "return" and result else word

    def conditional_exit(self, scope):
        return [f"if {self.condition(scope)}:", f"    {self.way_out(scope)}"]

    def guarded_neighbour(self, scope):
        index, size = self.pick(*scope.indices)
        near, step = self.name("j"), self.pick(-2, -1, 1, 3)
        inner = scope.inner()
        inner.indices += [(near, size)] * 3
        test = self.pick(
            f"0 <= {near} < {size}", f"{near} >= 0" if step < 0 else f"{index} < {size} - {step}"
        )
        return [f"{near} = {index} + {step}", f"if {test}:", *self.block(inner)]

    def loop_scope(self, scope, exits=("break", "continue")):
        returns = ("return",) if "return" in scope.exits else ()
        return scope.inner(exits=exits + returns, in_loop=True, loops=scope.loops + 1)

    def inner_range(self, scope):
        """The arguments of a `range`, and the size that its values are below, if any."""
        form = self.pick("size", "size", "size", "part", "rows", "lane", "lane", "step", "fixed")
        if scope.returns is None:
            size = self.pick("m", "m", "p")
            if form == "size":
                return size, size
            if form == "part":
                return self.pick(f"{self.small(scope)}, {size}", f"{size} - 1, -1, -1"), size
            if form == "rows" and scope.variables_below("n"):
                offsets = self.input_array("i32", ("n + 1",), "offsets")
                row = self.pick(*scope.variables_below("n"))
                return f"{offsets}[{row}], {offsets}[{row} + 1]", "4 * n + 4"
        if form == "step":
            step = self.pick(2, 3, -1, -2, f"{self.small(scope)} + 1")
            return f"{self.small(scope)}, {self.small(scope)}, {step}", None
        if form == "fixed":
            return self.pick(("1", None), ("3", "3"), ("3", "3"), ("9", None), ("-2, 3", None))
        return self.pick(self.small(scope), f"{self.small(scope)} - 2, {self.small(scope)}"), None

    def inner_for(self, scope, ending=None):
        index, (bounds, size) = self.name("j"), self.inner_range(scope)
        inner = self.loop_scope(scope)
        inner.readable[index] = "i32"
        if "," not in bounds and self.chance(0.15):
            bounds = self.cast(bounds, "i64")
            inner.readable[index] = "i64"
            size = None  # Expressions of an index are taken to be i32.
        inner.indices += [(index, size)] if size else []
        return [f"for {index} in range({bounds}):", *self.loop_block(inner, ending)]

    def while_loop(self, scope, ending=None):
        fuel = self.name("w")
        lines = [f"{fuel} = {self.small(scope) if self.chance(0.7) else self.cast(4, 'i32')}"]
        scope.readable[fuel] = "i32"
        inner = self.loop_scope(scope)
        if self.chance(0.3):
            lines += ["while True:", f"    if {fuel} <= 0:", "        break"]
        else:
            also = f" and {self.condition(scope)}" if self.chance(0.4) else ""
            lines.append(f"while {fuel} > 0{also}:")
        return [*lines, f"    {fuel} -= 1", *self.loop_block(inner, ending)]

    def static_for(self, scope):
        step, copy = self.name("s"), self.name("v")
        inner = self.loop_scope(scope)
        inner.in_loop = scope.in_loop
        inner.declare(copy, "i32")
        head = [f"for {step} in ti.static((0, 1, 3)):", f"    {copy} = {self.cast(step, 'i32')}"]
        return head + self.block(inner, 1)

    def fold(self, scope):
        """A local that a loop changes, and that is seen afterwards."""
        lines = self.declaration(scope)
        name, kind = next(reversed(scope.assignable.items()))
        loop = self.pick(self.inner_for, self.inner_for, self.while_loop)

        def step(inner):
            if self.chance(0.3):
                return self.change(inner, name, kind)
            return self.update(inner, name, kind, self.any_operator(kind), self.chance(0.3))

        lines += loop(scope, step)
        return lines + self.observe(scope, name)

    def carry(self, scope):
        """A local that is read only in a loop, which lanes leave and enter again."""
        name, kind = self.name("v"), self.any_type()
        turns = self.loop_scope(scope)

        def step(inner):
            inner.readable[name] = kind
            return self.update(inner, name, kind, "add", False) + self.observe(inner, name)

        lines = [f"{name} = {self.value(scope, kind)}", f"for {self.name('j')} in range(3):"]
        return lines + indented(self.pick(self.inner_for, self.while_loop)(turns, step))

    def widening(self, scope):
        """A local that is an integer until it is given a float, on some paths or on all."""
        name, seen = self.name("v"), self.name("v")
        whole = self.pick("i8", "u8", "i16", "u16", "i32", "i32", "u32")
        real = self.pick(*[kind for kind in self.types if kind in FLOATS] or [None])
        lines = [f"{name} = {self.value(scope, whole)}"]
        early = scope.inner()
        early.declare(name, whole)
        lines += self.statement(early) + self.change(early, name, whole) + self.observe(early, name)

        def arrive(inner):
            return [f"{name} = {self.value(inner, real) if real else self.constant('f32')}"]

        def maybe_arrive(inner):
            lines = [f"if {self.condition(inner)}:", *indented(arrive(inner.inner()))]
            if self.chance(0.5):
                other = self.pick(f"{name} // 2", f"{name} % 101", self.value(inner, whole))
                lines += ["else:", f"    {name} = {other}"]
            return lines

        if real and self.chance(0.3):
            lines += arrive(scope)
            scope.declare(name, real)
            return lines + self.observe(scope, name)
        loop = self.pick(None, self.inner_for, self.while_loop)
        lines += loop(scope, maybe_arrive) if loop else maybe_arrive(scope)
        scope.declare(seen, "i64")
        return [*lines, f"{seen} = {self.cast(name, 'i64')}", *self.observe(scope, seen)]

    def observe(self, scope, name):
        """Makes a local's value count towards the result, so that it is not dead code."""
        kind = scope.readable[name]
        if scope.returns:
            return []
        array = self.claim_array(scope, self.any_shape(scope), Role("reduce", operator="add"))
        return [f"{self.element(scope, array)} += {self.converted(name, kind, array.type)}"]

    def loop_block(self, scope, ending):
        if ending and self.chance(0.2):
            return indented([f"if {self.condition(scope)}:", *indented(ending(scope.inner()))])
        lines = [] if ending and self.chance(0.5) else self.block(scope)
        return lines + indented(ending(scope)) if ending else lines

    def set_flag(self, scope):
        """Any number of iterations may store one and the same value."""
        flags = self.claim_array(scope, self.any_shape(scope), Role("taken"))
        return [f"{self.element(scope, flags)} = {self.constant(flags.type)}"]

    def assertion(self, scope):
        return [f"assert {self.condition(scope)} or {self.small(scope)} != 2, 'it was 2'"]

    def statement(self, scope):
        return self.pick(*self.statement_options(scope))(scope)

    def statement_options(self, scope):
        options = [self.declaration, self.assignment, self.assignment]
        options += [self.assertion] * (self.hazard == "assertion")
        if scope.returns is None:
            options += [self.store] * 4 + [self.reduction] * 3
            options += [self.ticket, self.set_flag] if self.chance(0.2) else []
        if scope.exits:
            options.append(self.conditional_exit)
        if scope.depth < MAX_DEPTH and self.chance(1.6 / (1 + scope.depth)):
            options += [self.branch] * 4 + [self.guarded_neighbour] * bool(scope.indices)
            if scope.loops < MAX_INNER_LOOPS:
                options += [self.inner_for] * 3 + [self.while_loop, self.static_for]
                options += [self.fold, self.widening] * 2 + [self.carry] * 2 * (scope.loops == 0)
        return options
