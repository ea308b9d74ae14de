"""Random kernels whose result does not depend on the order of their parallel iterations."""

from .expressions import ROOMY, Expressions
from .program import FLOATS
from .scope import Role, Scope

SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^"}
NESTS = ("n", "n", "n", "n", "nm", "nm", "mn", "nmp", "pnm", "nmp")
MAX_DEPTH = 5
MAX_INNER_LOOPS = 2


def indented(lines):
    return [f"    {line}" for line in lines]


class Generator(Expressions):
    """Each statement method returns lines of text."""

    # ---- Assignments ----

    def declaration(self, scope):
        name, kind = self.name("v"), self.any_type()
        line = f"{name} = {self.value(scope, kind)}"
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
            array = self.new_array(self.any_type(), shape)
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
        plain = not array.twin and not array.shape and self.chance(0.3)
        return self.update(scope, place, array.type, scope.roles[array].operator, plain)

    def ticket(self, scope):
        """Whoever draws which ticket, the sum of the tickets is the same."""
        counter = self.claim_array(scope, self.pick((), ("h",)), Role("taken"))
        total = self.claim_array(scope, (), Role("taken"))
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
        return (
            f"return {self.value(scope, scope.returns)}"
            if word == "return" and scope.returns
            else word
        )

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
        inner = scope.inner(exits=(), loops=scope.loops + 1)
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

    def statement(self, scope):
        options = [self.declaration, self.assignment, self.assignment]
        if scope.returns is None:
            options += [self.store] * 4 + [self.reduction] * 3
            options += [self.ticket, self.set_flag] if self.chance(0.2) else []
        if scope.exits:
            options.append(self.conditional_exit)
        if scope.depth < MAX_DEPTH and self.chance(1.6 / (1 + scope.depth)):
            options += [self.branch] * 4 + [self.guarded_neighbour] * bool(scope.indices)
            if scope.loops < MAX_INNER_LOOPS:
                options += [self.inner_for] * 3 + [self.while_loop, self.static_for]
                options += [self.fold] * 2 + [self.carry] * 2 * (scope.loops == 0)
        return self.pick(*options)(scope)

    # ---- The top level ----

    def keep_locals(self, scope, outer):
        """Stores the body's locals, which would otherwise mostly be dead code."""
        lines = []
        for name in [name for name in scope.assignable if name not in outer.assignable][-3:]:
            sizes = dict(scope.axes or scope.indices)
            array = self.new_array(scope.assignable[name], tuple(sizes.values()))
            array.twin, scope.roles[array] = None, Role("taken")
            lines.append(f"{array.name}[{', '.join(sizes)}] = {name}")
        return indented(lines)

    def loop_heads(self, axes):
        """The `for` lines of a nest, and how many of its axes the first of them covers."""
        names = ", ".join(name for name, _ in axes)
        form = self.pick("ranges", "ranges", "ndrange", "array")
        if form == "array":
            shape = tuple(size for _, size in axes)
            return [f"for {names} in {self.input_array('i8', shape, 'events')}:"], len(axes)
        if form == "ndrange":
            bounds = ", ".join(self.pick(s, s, s, s, f"(1, {s})") for _, s in axes)
            return [f"for {names} in ti.ndrange({bounds}):"], len(axes)
        spans = [
            self.pick(*[s] * 8, f"1, {s}", f"{s} - 1", f"0, {s}, 2", f"{s} - 1, -1, -1")
            for _, s in axes
        ]
        return [f"for {name} in range({span}):" for (name, _), span in zip(axes, spans)], 1

    def share_locals(self, scope):
        for name, kind in scope.assignable.items():
            if self.chance(0.6):
                del scope.readable[name]
                scope.shared[name] = (kind, Role("reduce", operator=self.any_operator(kind)))
        scope.assignable = {}

    def only_reductions(self, scope):
        """A loop that stores nothing has ways of its own to be run."""
        if self.chance(0.3):
            return [f"if {self.condition(scope)}:", *indented(self.only_reductions(scope.inner()))]
        if self.chance(0.3) and scope.loops < MAX_INNER_LOOPS:
            return self.fold(scope)
        step = self.assignment if scope.assignable and not scope.axes else self.reduction
        return [line for _ in range(self.pick(1, 1, 2, 3)) for line in step(scope)]

    def recurrence(self, scope):
        """So costly that only a dependence between its iterations keeps it out of vectors."""
        array = self.new_array(self.pick(*self.integers), (ROOMY,))
        scope.roles[array] = Role("free")
        term = f"{self.element(scope, array)} ** 1021 + {self.value(scope, array.type, 0)}"
        return [f"{self.element(scope, array)} = {term}"]

    def loop_body(self, scope, outer):
        if not scope.axes and self.chance(0.6 if self.is_affine else 0.15):
            return indented(self.recurrence(scope))
        if self.chance(0.25):
            return indented(self.only_reductions(scope))
        if not self.chance(0.25):
            length = self.random.randint(1, 1 + self.size)
            lines = self.block(scope, length) + self.keep_locals(scope, outer)
            return lines + indented(self.pick(self.store, self.reduction)(scope))
        index, size = scope.indices[-1]
        events = self.input_array(self.any_type(), (size,), "events")
        inner = scope.inner()
        work = self.pick(self.inner_for, self.reduction, self.fold)(inner)
        test = f"if {events}[{index}]{self.pick('', ' != 0', ' > 0')}:"
        return indented([test, *indented(work), *self.keep_locals(inner, outer)])

    def top_loop(self, outer):
        axes = [(self.name("i"), size) for size in self.pick(*NESTS[4 * self.is_elementwise :])]
        heads, covered = self.loop_heads(axes)
        serial = self.chance(0.7 if self.is_affine else 0.25)
        exits = ("continue", "break") if serial or len(heads) > 1 else ("continue",)
        scope = outer.inner(roles={}, shared={}, indices=axes, exits=exits, in_loop=True)
        scope.loops = min(len(axes) - 1, MAX_INNER_LOOPS)
        if serial and self.chance(0.15):
            scope.exits += ("return",)
        if not self.is_elementwise:
            scope.readable |= {name: "i32" for name, _ in axes}
        if not serial:
            # The inner loops of a nest are serial, so they may share elements or not.
            scope.axes = tuple(axes[: self.pick(covered, len(axes), len(axes))])
            self.share_locals(scope)
        before, opening = self.shared_temporary(scope) if self.chance(0.15) else ([], [])
        lines = opening + self.loop_body(scope, outer)
        for head in reversed(heads[1:]):
            lines = indented([head, *lines])
        lines = [heads[0], *lines]
        if serial and self.chance(0.4):
            return [*before, "if h > 0:", *indented(lines)]
        return before + ["ti.loop_config(serialize=True)"] * serial + lines

    def shared_temporary(self, scope):
        """Lines for before a loop and for the start of its body, which each assign a local."""
        name, kind = self.name("t"), self.any_type()
        opening = indented([f"{name} = {self.value(scope, kind)}"])
        scope.declare(name, kind)
        return [f"{name} = {self.constant(kind)}"], opening

    def function(self):
        name, result = self.name("f"), self.any_type()
        scope = Scope(exits=("return",), returns=result, in_loop=True, depth=1, loops=1)
        for _ in range(self.pick(1, 2, 3)):
            scope.declare(self.name("x"), self.any_type())
        parameters = dict(scope.assignable)
        signature = ", ".join(f"{parameter}: ti.{kind}" for parameter, kind in parameters.items())
        body = [*self.block(scope, 2), f"    return {self.value(scope, result)}"]
        self.functions.append((name, list(parameters.values()), result))
        return ["@ti.func", f"def {name}({signature}) -> ti.{result}:", *body, ""]

    def kernel(self):
        self.program.scalars = {self.name("u"): kind for kind in self.types}
        scope = Scope(readable=dict(self.program.scalars))
        body = []
        for _ in range(self.pick(1, 1, 1, 2, 2, 3)):
            scope.roles = {}
            for _ in range(self.pick(0, 1, 2)):
                body += self.pick(self.declaration, self.declaration, self.store)(scope)
            body += self.top_loop(scope)
        for name, kind in scope.assignable.items():
            body.append(f"{self.new_array(kind, ()).name}[None] = {name}")
        scalars = dict.fromkeys("nmph", "i32") | self.program.scalars
        parameters = [f"{name}: ti.{kind}" for name, kind in scalars.items()]
        parameters += [
            f"{name}: ti.types.ndarray()" for a in self.program.arrays for name in a.names
        ]
        return ["@ti.kernel", f"def kernel({', '.join(parameters)}):", *indented(body)]


def generate(seed):
    generator = Generator(seed)
    lines = [line for _ in range(generator.pick(0, 0, 1, 2)) for line in generator.function()]
    generator.program.text = "\n".join(lines + generator.kernel()) + "\n"
    return generator.program
