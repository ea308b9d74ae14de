"""Threads, fork, signals and the disk cache."""

import select
import signal
import subprocess
import threading
import time

import numpy as np
import pytest
from support import BIG, Arr1, child_env, last_line_of, write_script

import treadle as ti


def test_kernel_called_from_several_python_threads():
    """Pitfall: concurrent calls, the first included, share state that should be per call."""

    @ti.kernel
    def weighted(x: Arr1, weight: ti.i32) -> ti.i32:
        s = 0
        for i in range(x.shape[0]):
            s += x[i] * weight
        return s

    n = BIG // 4
    gate = threading.Barrier(4)
    results = {}

    def work(k):
        x = np.full(n + k, k, np.int32)
        gate.wait()
        results[k] = [weighted(x, w) for w in range(5)]

    threads = [threading.Thread(target=work, args=(k,), daemon=True) for k in range(1, 5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(60)
    assert results == {k: [(n + k) * k * w for w in range(5)] for k in range(1, 5)}


@pytest.mark.cpu_only
def test_kernel_runs_in_a_forked_child(tmp_path):
    """Pitfall: a forked child waits for ever on worker threads that only its parent has."""
    command = write_script(
        tmp_path,
        """
        @ti.kernel
        def total(x: Arr1) -> ti.i32:
            s = 0
            for i in range(x.shape[0]):
                s += x[i]
            return s

        x = np.ones(int(os.environ["LENGTH"]), np.int32)
        assert total(x) == len(x)
        pid = os.fork()
        if pid == 0:
            signal.alarm(30)  # a stuck child ends itself
            os._exit(0 if total(x + 1) == 2 * len(x) else 1)
        status = os.waitpid(pid, 0)[1]
        print(status, total(x) == len(x))
        """,
    )
    assert last_line_of(command, LENGTH=str(BIG)) == "0 True"


@pytest.mark.cpu_only
def test_ctrl_c_stops_an_endless_kernel(tmp_path):
    """Pitfall: a kernel stuck in a `while` loop cannot be interrupted."""
    command = write_script(
        tmp_path,
        """
        signal.signal(signal.SIGINT, signal.default_int_handler)

        @ti.kernel
        def walk(next_node: Arr1, goal: ti.i32, out: Arr1):
            for i in range(out.shape[0]):
                node = 0
                while node != goal:
                    node = next_node[node]
                out[i] = node

        ring = np.array([1, 2, 0], np.int32)
        out = np.zeros(64, np.int32)
        walk(ring, 2, out)
        try:
            print("walking", flush=True)
            walk(ring, 5, out)  # there is no node 5
        except KeyboardInterrupt:
            sys.exit(42)
        """,
    )
    with subprocess.Popen(command, env=child_env(), stdout=subprocess.PIPE, bufsize=0) as child:
        try:
            seen = b""
            while b"walking" not in seen:
                assert select.select([child.stdout], [], [], 60)[0], "the program never got going"
                chunk = child.stdout.read(4096)
                assert chunk, "the program ended early"
                seen += chunk
            time.sleep(0.3)
            child.send_signal(signal.SIGINT)
            assert child.wait(10) == 42
        finally:
            child.kill()


@pytest.mark.cpu_only
def test_ctrl_c_stops_a_sum_over_many_long_rows(tmp_path):
    command = write_script(
        tmp_path,
        """
        @ti.kernel
        def pairs(x: Arr1) -> ti.f64:
            total = 0.0
            for i, j in ti.ndrange(x.shape[0], x.shape[0]):
                total += ti.sin(x[i] * x[j])
            return total

        x = np.ones(10_000_000)
        pairs(x[:100])
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        try:
            pairs(x)
        except KeyboardInterrupt:
            print("stopped")
        """,
    )
    assert last_line_of(command) == "stopped"


@pytest.mark.cpu_only
def test_cache_notices_a_changed_global(tmp_path):
    """Pitfall: code compiled for the old value of a global is loaded from the disk cache."""
    command = write_script(
        tmp_path,
        """
        FACTOR = int(os.environ["FACTOR"])

        @ti.kernel
        def scaled(v: ti.i32) -> ti.i32:
            return v * FACTOR

        print(scaled(7))
        """,
    )
    assert [last_line_of(command, FACTOR=f) for f in ("2", "3", "2")] == ["14", "21", "14"]


@pytest.mark.cpu_only
def test_code_reaches_its_constants_when_free_pages_are_far_apart(tmp_path):
    script = """
        import ctypes
        import mmap

        libc = ctypes.CDLL(None)
        libc.mmap.restype = ctypes.c_void_p

        def reserve(size):
            flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
            return libc.mmap(None, ctypes.c_size_t(size), 0, flags, -1, ctypes.c_long(0))

        @ti.kernel
        def scale(x: ti.types.ndarray()):
            for i in x:
                x[i] = x[i] * 1.5 + 0.25

        scale(np.ones(100))
        gap = 3 << 30
        start = reserve(16 * gap)
        assert start < 1 << 63
        while reserve(mmap.PAGESIZE) > start:
            pass
        for hole in range(1, 16):
            libc.munmap(ctypes.c_void_p(start + hole * gap), ctypes.c_size_t(mmap.PAGESIZE))
        x = np.ones(100, np.float32)
        scale(x)
        print(x[0])
    """
    assert last_line_of(write_script(tmp_path, script)) == "1.75"
