"""The limits in src/base/limits.h: a quick refusal past each, and a right answer just within it.

Each case runs in a child process with 1 GB of memory, on a thread with a 1 MB stack, so that a
crash fails one test.
"""

import json
import subprocess

import pytest
from support import child_env, write_script

RUNNER = """
import json, resource, threading, time

resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

def run(text):
    env = {"fields": [ti.field(int, 1) for _ in range(16385 * ("fields" in text))]}
    start = time.thread_time()
    try:
        outcome = ti.kernel_from_source(text, env)(3)
    except Exception as error:
        outcome = f"{type(error).__name__}: {error}"
    print(json.dumps([outcome, time.thread_time() - start]), flush=True)

threading.stack_size(1 << 20)
for line in sys.stdin:
    thread = threading.Thread(target=run, args=[json.loads(line)])
    thread.start()
    thread.join()
"""


def kernel(*lines, before=""):
    body = "".join(f"    {line}\n" for line in lines)
    return f"{before}\n@ti.kernel\ndef k(n: int) -> int:\n{body}"


def source_bytes(size):
    return kernel("return n", before="#" + "x" * size)


def brackets(depth):
    return kernel(f"return {'abs(' * depth}n{')' * depth}")


def signs(depth):
    return kernel(f"return {'-' * depth}n")


def indents(depth):
    lines = [f"{' ' * i}if n > {-i}:" for i in range(depth)]
    return kernel(*lines, f"{' ' * depth}return n", "return 0")


def chain(length, symbol="+"):
    """On many lines, since `inspect` in Python 3.12.3 takes quadratic time over a long one."""
    return kernel("return (" + f" {symbol}\n        ".join(["n"] * length) + ")")


def elifs(count):
    arms = [f"elif n == {count - i}: r = {count - i}" for i in range(count)]
    return kernel("r = 0", "if n < 0: r = -1", *arms, "return r")


def recursion(depth, nesting=0, terms=0):
    ifs = "".join(f"    {' ' * i}if x > {-i}:\n" for i in range(nesting))
    func = f"""
@ti.func
def f(x, depth: ti.template()):
    r = x
{ifs}    {" " * nesting}if ti.static(depth > 1): r = f(x, depth - 1){" + 0" * terms}
    return r
"""
    return kernel(f"return f(n, {depth})", before=func)


def unrolled(count, body="pass"):
    return kernel("s = n", f"for i in ti.static(range({count})): {body}", "return s")


def steps(count):
    return kernel(f"return sum([sum([i ^ j for i in range(500)]) for j in range({count})]) % 7")


def arrays(count):
    return kernel("s = n", f"for x in ti.static(fields[:{count}]): s += x[0]", "return s")


def nested_tuples(depth):
    return kernel("t = ti.static(())", *["t = ti.static((t,))"] * depth, "return len(t)")


def backward_chain(length):
    """A type, and whether a value varies, must each pass back through every assignment."""
    first = [f"    v{i} = 0" for i in range(length + 1)]
    steps = [f"        v{i} = v{i + 1}" for i in range(length)]
    loop = ["    for j in range(n):", *steps, f"        v{length} = i * 0.5", "    s += v0 + 1"]
    return kernel("s = 0", "for i in range(n):", *first, *loop, "return s")


DOUBLING = """
@ti.func
def f(x, depth: ti.template()):
    return x if ti.static(depth == 0) else f(x + 1, depth - 1) * f(x, depth - 1)
"""

BIG = "ti.types.matrix(64, 64, int)"

WITHIN = {
    "source bytes": (source_bytes((4 << 20) - 100), 3),
    "brackets": (brackets(98), 3),
    "signs": (signs(98), 3),
    "indents": (indents(97), 3),
    "chain": (chain(990), 2970),
    "chain of and": (chain(990, "and"), 3),
    "condition": (kernel(f"return 1 if {' or '.join(['n'] * 990)} else 0"), 1),
    "comparisons": (chain(100, "<="), 1),
    "elifs": (elifs(250), 3),
    "inlining": (recursion(64), 3),
    "blocks": (recursion(25, nesting=9), 3),
    "chain across calls": (recursion(60, terms=12), 3),
    "unrolling": (unrolled(65536), 3),
    "operations": (unrolled(60000, "s += 1"), 60003),
    "steps": (steps(700), sum(i ^ j for i in range(500) for j in range(700)) % 7),
    "arrays": (arrays(1000), 3),
    "tuples": (nested_tuples(900), 1),
    "power": (kernel("return 3**200_000 % 7"), 3**200_000 % 7),
    "backward chain": (backward_chain(50), 3),
}

BEYOND = {
    "source bytes": (source_bytes(4 << 20), "limit of 4194304 bytes"),
    "brackets": (brackets(101), "limit of 100 levels"),
    "brackets, for Python": (brackets(1000), "too many nested parentheses"),
    "signs": (signs(101), "limit of 100 levels"),
    "indents": (indents(101), "too many levels of indentation"),
    "chain": (chain(1001), "limit of 1000 operations"),
    "chain of and": (chain(50_000, "and"), "limit of 1000 operations"),
    "comparisons": (chain(102, "<="), "limit of 100"),
    "elifs": (elifs(257), "limit of 256"),
    "inlining": (recursion(65), "limit of 64"),
    "blocks": (recursion(30, nesting=9), "limit of 256"),
    "chain across calls": (recursion(60, terms=30), "limit of 1000 operations"),
    "unrolling": (unrolled(65537), "limit of 65536 items"),
    "unrolling, far": (unrolled(10**15), "limit of 65536 items"),
    "repeated list": (kernel("return len([0] * 10**12)"), "limit of 65536 items"),
    "operations": (unrolled(65536, "s = s * s + i"), "limit of 200000 operations"),
    "doubling calls": (kernel("return f(n, 60)", before=DOUBLING), "limit of 200000 operations"),
    "steps": (steps(60_000), "limit of 2000000 steps"),
    "arrays": (arrays(16385), "limit of 16384 arrays"),
    "tuples": (nested_tuples(1100), "limit of 1000"),
    "power": (kernel("return ((9**99) ** 99) ** 9999 % 7"), "limit of 65536 bytes"),
    "shift": (kernel("return (1 << 10**10) % 7"), "limit of 65536 bytes"),
    "repeated text": (kernel("return len(10**10 * 'a')"), "limit of 65536 bytes"),
    "doubling text": (kernel("s = 'ab'", *["s = s + s"] * 60, "return 0"), "limit of"),
    "parameters": ("def k(a: BIG, b: BIG, n: int): pass".replace("BIG", BIG), "limit of 8192"),
    "results": ("def k(n: int) -> (int,) * 4097: return (n,) * 4097", "limit of 4096"),
    "printed numbers": (kernel("print([n] * 8193)", "return n"), "at most 8192"),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    command = write_script(folder, RUNNER)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    children = []

    def run(text):
        if not children or children[-1].poll() is not None:
            env = child_env(TREADLE_CACHE_DIR=str(folder))
            children.append(subprocess.Popen(command, env=env, text=True, **pipes))
        print(json.dumps(text), file=children[-1].stdin, flush=True)
        answer = children[-1].stdout.readline()
        assert answer, f"the process ended with status {children[-1].wait()}"
        return json.loads(answer)

    yield run
    for child in children:
        with child:
            child.kill()


@pytest.mark.parametrize("case", WITHIN)
def test_just_within(case, run):
    text, want = WITHIN[case]
    assert run(text)[0] == want


def test_backward_chain_is_typed_in_linear_time(run):
    """Its last line is faulty, and shows that only once every variable has become a float."""
    message, seconds = run(backward_chain(10_000).replace("v0 + 1", "v0 & 1"))
    assert "'&' is not defined for f64" in message
    assert seconds < 1


@pytest.mark.parametrize("case", BEYOND)
def test_beyond(case, run):
    text, words = BEYOND[case]
    message, seconds = run(text)
    assert str(message).startswith("CompileError")
    assert words in message
    assert seconds < 1
