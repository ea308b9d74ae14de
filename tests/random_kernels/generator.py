"""Random kernels whose result does not depend on the order of their parallel iterations."""

from .expressions import ROOMY
from .scope import Role, Scope
from .statements import MAX_INNER_LOOPS, indented
from .statics import Statics

NESTS = ("n", "n", "n", "n", "nm", "nm", "mn", "nmp", "pnm", "nmp")
MAX_PARAMETERS = 64
CONFIGS = ("parallelize=2", "block_dim=32", "block_dim=96")


class Generator(Statics):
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
        group = axes[0][0].removesuffix("[0]") if "[" in names else None
        form = self.pick("ndrange", "array", *["ranges"] * (0 if group else 2))
        if form != "ranges":
            bounds = ", ".join(self.pick(s, s, s, s, f"(1, {s})") for _, s in axes)
            over = f"ti.ndrange({bounds})"
            if form == "array":
                over = self.input_array("i8", tuple(size for _, size in axes), "events")
            head = f"{group} in ti.grouped({over})" if group else f"{names} in {over}"
            return [f"for {head}:"], len(axes)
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
        if self.chance(0.15):
            group = self.name("I")
            axes = [(f"{group}[{k}]", size) for k, (_, size) in enumerate(axes)]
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
        if serial or self.chance(0.1):
            before.append(f"ti.loop_config({'serialize=True' if serial else self.pick(*CONFIGS)})")
        return before + lines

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
        self.compound_parameter(scope)
        body = []
        for _ in range(self.pick(1, 1, 1, 2, 2, 3)):
            scope.roles = {}
            for _ in range(self.pick(0, 1, 2)):
                body += self.pick(self.declaration, self.any_declaration, self.store)(scope)
            body += self.top_loop(scope)
        for name, kind in scope.assignable.items():
            body.append(f"{self.new_array(kind, ()).name}[None] = {name}")
        scope.roles = {}
        body += [f"return {self.value(scope, self.result)}"] if self.result else []
        body = self.scratch_declarations() + body
        arrow = f" -> ti.{self.result}" if self.result else ""
        head = f"def kernel({', '.join(self.program.parameters())}){arrow}:"
        return ["@ti.kernel", head, *indented(body)]


def generate(seed, fields=True):
    """A kernel with fields takes templates, so only Python can call it."""
    generator = Generator(seed)
    generator.has_fields &= fields
    lines = [line for _ in range(generator.pick(0, 0, 1, 2)) for line in generator.function()]
    lines += generator.kernel()
    generator.program.text = "\n".join([*generator.definitions.values(), *lines, ""])
    fits = generator.program.parameter_count() <= MAX_PARAMETERS
    return generator.program if fits else generate(f"{seed} again", fields)
