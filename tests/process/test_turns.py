"""Calls from several threads take turns on shared memory, and processes draw their own numbers."""

import ast
import contextlib
import textwrap
import threading
import time

import numpy as np
import pytest
from support import Arr1, last_line_of, write_script

import treadle as ti
import treadle.brain

pytestmark = pytest.mark.cpu_only


def together(*functions):
    threads = [threading.Thread(target=each, daemon=True) for each in functions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(60)
    assert not any(thread.is_alive() for thread in threads)


# `hold` reads x[0], runs until Python opens the gate, and then writes x[0] back with 1 added.
HOLDING = """
    @ti.kernel
    def hold(x: ti.types.ndarray(), gate: Arr1, writes: ti.template()):
        first = ti.Vector.zero(int, len(x.shape))
        before = x[first]
        gate[1] = 1
        while ti.atomic_add(gate[0], 0) == 0:
            gate[2] = int(before)
        if ti.static(writes):
            x[first] = before + 1

    @ti.kernel
    def bump(x: ti.types.ndarray()):
        for index in ti.grouped(x):
            x[index] += 10

    @ti.kernel
    def first_of(x: Arr1) -> float:
        return x[0]
"""
KERNELS = {"Arr1": Arr1}
hold, bump, first_of = (
    ti.kernel_from_source(textwrap.dedent(text), KERNELS) for text in HOLDING.split("\n\n")
)


@contextlib.contextmanager
def held(x, writes=True):
    gate = np.zeros(3, np.int32)
    thread = threading.Thread(target=hold, args=(x, gate, writes), daemon=True)
    thread.start()
    while not gate[1]:
        time.sleep(0.001)
    try:
        yield
    finally:
        gate[0] = 1
        thread.join(60)


def waits_for(x, call, writes=True):
    thread = threading.Thread(target=call, daemon=True)
    with held(x, writes):
        thread.start()
        thread.join(0.1)
        waited = thread.is_alive()
    thread.join(60)
    assert not thread.is_alive()
    return waited


def test_updates_from_several_threads_all_count():
    @ti.kernel
    def count(x: Arr1, out: Arr1):
        for i in x:
            ti.atomic_add(out[x[i]], 1)

    def caller(length, calls):
        return lambda: [count(x[:length], out) for _ in range(calls)]

    x, out = np.zeros(500_000, np.int32), np.zeros(300, np.int64)
    together(caller(500_000, 40), caller(400_000, 50), caller(4, 50_000))
    assert out[0] == 40_200_000


@pytest.mark.parametrize("route", ["plain", "keyword", "view", "brain", "fft"])
def test_a_call_waits_for_one_that_writes_its_array(route):
    x = np.zeros(4, np.float32)
    ones, starts = np.full(4, 10, np.float32), np.arange(5, dtype=np.int32)
    if route == "fft":
        fft = pytest.importorskip("treadle.fft")
        x = np.zeros((1, 4), np.float32)

    @ti.func
    def added(value, row, i, total):
        total[row, i] += value

    call = {
        "plain": lambda: bump(x),
        "keyword": lambda: bump(x=x),
        "view": lambda: bump(x[::-1]),
        "brain": lambda: ti.brain.csrmv(1.0, starts[:4], starts, ones, shape=(4, 4), add_to=x),
        "fft": lambda: fft.irfft(np.complex64([[40, 0, 0]]), store=added, store_args=(x,)),
    }[route]
    for _ in range(6):  # So that it takes each short cut that there is.
        call()
    assert waits_for(x, call)
    assert x.ravel().tolist() == [71, 70, 70, 70]


@pytest.mark.parametrize("rows", [1, 512])
def test_transforms_in_place_take_turns(rows):
    """Four forward transforms give back the input, if none reads another's work half done."""
    fft = pytest.importorskip("treadle.fft")
    x = np.random.default_rng(0).random((rows, 512)).astype(np.complex128)
    expected = x.copy()
    together(*[lambda: [fft.fft(x, norm="ortho", out=x) for _ in range(20)]] * 3)
    np.testing.assert_allclose(x, expected, atol=1e-12)
    assert waits_for(x.real, lambda: fft.fft(x))


def test_readers_and_writers_wait_for_each_other_but_readers_do_not():
    x, seen = np.zeros(4, np.float32), []
    first_of(x), bump(x)
    assert waits_for(x, lambda: seen.append(first_of(x))) and seen == [11]
    assert waits_for(x, lambda: bump(x), writes=False)
    with held(x, writes=False):
        together(lambda: first_of(x))


@pytest.mark.parametrize(
    "one, other",
    [np.s_[:2, 2:], np.s_[::2, 1::2], (np.s_[:, :3], np.s_[:, :2:-1]), (np.s_[:, 1], np.s_[:, 2])],
)
def test_calls_on_separate_parts_run_side_by_side(one, other):
    x = np.zeros((4, 6), np.float32)
    with held(x[one]):
        together(lambda: bump(x[other]))
    assert x.sum() == 10 * x[other].size + 1


@pytest.mark.parametrize("other", [np.s_[:, 2:], np.s_[3, ::-2], np.s_[1:, ::5]])
def test_calls_on_parts_that_share_an_element_do_not(other):
    x = np.zeros((4, 6), np.float32)
    bump(x[other])
    assert waits_for(x[:, :3], lambda: bump(x[other]))


def test_output_may_call_a_kernel_on_the_same_array():
    @ti.kernel
    def report(x: Arr1):
        x[0] += 1
        print(x[0])

    class Writer:
        def write(self, text):
            if text:
                bump(x)

    x = np.zeros(1, np.float32)
    with contextlib.redirect_stdout(Writer()):
        report(x)
    assert x[0] == 11


def outcome_of(tmp_path, body):
    start = """
    import threading, time
    x, gate = np.zeros(1, np.float32), np.zeros(3, np.int32)

    def start_holding():
        threading.Thread(target=hold, args=(x, gate, True), daemon=True).start()
        while not gate[1]:
            time.sleep(0.001)
    """
    script = "".join(map(textwrap.dedent, (HOLDING, start, body)))
    return ast.literal_eval(last_line_of(write_script(tmp_path, script)))


def test_a_signal_handler_may_read_what_is_being_written_but_not_write_it(tmp_path):
    body = """
    seen = []

    def handle(*_):
        if gate[1] and not gate[0]:
            gate[0] = 1
            seen.append(first_of(x))
            try:
                bump(x)
            except RuntimeError as error:
                seen.append("interrupted kernel" in str(error))

    signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
    hold(x, gate, True)
    signal.setitimer(signal.ITIMER_REAL, 0)
    bump(x)
    print(seen + x.tolist())
    """
    assert outcome_of(tmp_path, body) == [0, True, 11]


def test_ctrl_c_ends_a_wait_and_so_do_fork_and_exit(tmp_path):
    body = """
    bump(x)
    start_holding()
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        bump(x)
    except KeyboardInterrupt:
        pass
    if not os.fork():
        bump(x)
        os._exit(int(x[0]))

    class Late:
        def __del__(self, bump=bump, x=x):
            bump(x)

    late = Late()
    print([os.waitstatus_to_exitcode(os.wait()[1]), *x.tolist()])
    """
    assert outcome_of(tmp_path, body) == [20, 10]


def test_exit_while_a_daemon_thread_runs_a_parallel_kernel(tmp_path):
    body = """
    import types

    @ti.kernel
    def churn(x: Arr1, steps: int):
        for i in x:
            for _ in range(steps):
                x[i] = ti.sin(x[i]) + 1

    y = np.zeros(1 << 20, np.float32)
    churn(y, 1)
    threading.Thread(target=churn, args=(y, 100_000), daemon=True).start()
    time.sleep(0.1)
    sys.modules["slow"] = slow = types.ModuleType("slow")
    slow.sleep = time.sleep
    exec("class Slow:\\n def __del__(self, f=sleep): f(0.3)\\ns = Slow()", vars(slow))
    del slow
    print(1)
    """
    assert outcome_of(tmp_path, body) == 1


# ---- Random numbers ----

DRAWING = """
    draw = ti.kernel_from_source("def k() -> ti.u64: return ti.random(ti.u64)")
"""


def test_each_forked_process_draws_its_own_numbers_reproducibly(tmp_path):
    body = """
    def in_child(function):
        reader, writer = os.pipe()
        if not os.fork():
            os.write(writer, repr(function()).encode())
            os._exit(0)
        os.wait()
        return eval(os.read(reader, 1 << 16))

    def family(depth, **options):
        ti.init(**options)
        children = [in_child(lambda: family(depth - 1)) for _ in range(2 * (depth > 0))]
        return [draw(), draw(), *sum(children, [])]

    seeded = in_child(lambda: family(0, random_seed=3))
    print([family(2, random_seed=3), family(2, random_seed=3), family(2, random_seed=4), seeded])
    """
    first, again, other, seeded = ast.literal_eval(
        last_line_of(write_script(tmp_path, DRAWING + body))
    )
    assert first == again and len({*first, *other}) == 28
    assert seeded == first[:2]


def test_workers_that_are_spawned_draw_their_own_numbers(tmp_path):
    body = """
    import multiprocessing

    def send(queue):
        queue.put(draw())

    if __name__ == "__main__":
        context = multiprocessing.get_context("spawn")
        queue = context.Queue()
        for _ in range(2):
            context.Process(target=send, args=(queue,)).start()
        print(len({draw(), queue.get(), queue.get()}))
    """
    assert last_line_of(write_script(tmp_path, DRAWING + body)) == "3"
