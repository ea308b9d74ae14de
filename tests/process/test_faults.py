"""A machine that runs out of memory or disk, processes that die or compete, and long use.

tests/c/faults.c fails the library's own requests one at a time. TREADLE_TEST_KERNELS=5000 compiles
that many different kernels in the test of memory.
"""

import os
import signal
import subprocess

import pytest
from support import child_env, last_line_of, write_script

pytestmark = pytest.mark.cpu_only

SCALED = """
        import resource

        def scaled(factor):
            kernel = ti.kernel_from_source(f'''
                def total(x: ti.types.ndarray()) -> ti.i64:
                    s = 0
                    for i in x:
                        s += x[i] * {factor}
                    return s
            ''')
            assert kernel(np.ones(100_000, np.int64)) == 100_000 * factor

        def status(name):
            fields = dict(line.split(":", 1) for line in open("/proc/self/status"))
            return int(fields[name].split()[0]) << 10
"""


def script(folder, body):
    return write_script(folder, SCALED + body)


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


def test_a_full_disk_leaves_nothing_in_the_cache(tmp_path, cache):
    body = """
        for size in (0, 1000):
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, 1000))
            scaled(3)
        print("right")
    """
    assert last_line_of(script(tmp_path, body)) == "right"
    assert not list(cache.iterdir())


def test_a_read_only_cache_is_still_read(tmp_path, cache):
    """Root may write anywhere, so it becomes another user. Reading an entry sets its time."""
    body = """
        os.chdir(os.environ["TREADLE_CACHE_DIR"])
        os.environ["TREADLE_CACHE_DIR"] = "."
        scaled(3)
        (entry,) = os.listdir()
        os.utime(entry, (0, 0))
        os.chmod(".", 0o555)
        if os.geteuid() == 0:
            os.chown(entry, 65534, -1)
            os.seteuid(65534)
        scaled(3)
        scaled(4)
        print(os.listdir() == [entry], os.stat(entry).st_mtime > 0)
    """
    cache.mkdir()
    assert last_line_of(script(tmp_path, body)) == "True True"


def test_a_process_killed_while_it_writes_an_entry(tmp_path, cache):
    body = """
        if "KILLED" in os.environ:
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        scaled(3)
        print("right")
    """
    command = script(tmp_path, body)
    assert subprocess.run(command, env=child_env(KILLED="1")).returncode == -signal.SIGXFSZ
    (draft,) = cache.iterdir()
    assert last_line_of(command) == "right"
    (entry,) = set(cache.iterdir()) - {draft}
    assert entry.stat().st_size > 1000


def test_eight_processes_fill_the_cache_at_once(tmp_path, cache):
    body = """
        gate, opener = os.pipe()
        for child in range(8):
            if os.fork() == 0:
                os.close(opener)
                os.read(gate, 1)
                for step in range(12):
                    scaled(2 + (step + child // 2) % 6)
                os._exit(0)
        os.close(opener)
        print([os.wait()[1] for _ in range(8)])
    """
    assert last_line_of(script(tmp_path, body)) == str([0] * 8)
    assert len(list(cache.iterdir())) == 6


def test_little_memory_gives_a_result_or_a_memory_error(tmp_path):
    """The cap also stops threads from starting, as each needs a stack."""
    body = """
        ti.init(interpret=True)
        scaled(2)  # Python reports a module that it has no room for as an ImportError.
        ti.init(offline_cache=False, cpu_max_num_threads=4)
        x, outcomes = np.ones(200_000, np.float32), set()
        lines = "".join(f"        x[i] = max(x[i], {k} - x[i])\\n" for k in range(60))
        kernel = ti.kernel_from_source(f"def k(x: Arr1):\\n    for i in x:\\n{lines}", globals())
        for room in range(0, 64 << 20, 1 << 18):
            resource.setrlimit(resource.RLIMIT_AS, (status("VmSize") + room, -1))
            try:
                kernel(x)
                outcomes.add("done")
            except MemoryError:
                outcomes.add("refused")
            resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
            if "done" in outcomes:
                break
        want = 1
        for k in range(60):
            want = max(want, k - want)
        print(sorted(outcomes), (x == want).all())
    """
    assert last_line_of(script(tmp_path, body)) == "['done', 'refused'] True"


def test_a_failed_allocation_in_python_at_any_point_of_a_first_call(tmp_path):
    pytest.importorskip("_testcapi")
    body = """
        import itertools, _testcapi

        ti.init(interpret=True)
        GAIN, field = 3, ti.field(int, 2)

        def weigh(x: Arr1, n: int) -> tuple[int, float]:
            print(n)
            return x[n] * GAIN + field[0], 0.5

        x, refusals = np.arange(5), 0
        ti.kernel(weigh)(x, 4)
        for start in itertools.count():
            kernel = ti.kernel(weigh)
            _testcapi.set_nomemory(start, start + 1)
            try:
                result = kernel(x, 4)
            except Exception as error:
                result = error
            _testcapi.remove_mem_hooks()
            # At a few of its own allocations CPython forgets to set the MemoryError.
            is_refusal = isinstance(result, MemoryError) or "without exception set" in str(result)
            assert result == (12, 0.5) or is_refusal, repr(result)
            assert kernel(x, 4) == (12, 0.5)
            refusals += result != (12, 0.5)
            if start > refusals + 300:
                break
        print(refusals > 20)
    """
    assert last_line_of(script(tmp_path, body)) == "True"


def test_memory_stays_flat_over_a_million_calls(tmp_path):
    body = """
        @ti.kernel
        def pair(x: Arr1, n: int) -> tuple[ti.i64, float]:
            return x[n], 0.5

        def call(times):
            x = np.arange(1000, 1008)
            for count in range(times):
                try:
                    pair(x[::2] if count % 2 else x, n=9 if count % 50 == 0 else 1)
                except IndexError:
                    pass
            return status("VmRSS")

        before = call(10_000)
        print(call(1_000_000) - before)
    """
    assert int(last_line_of(script(tmp_path, body))) < 256 << 10


def test_memory_stays_flat_as_kernels_are_compiled_and_dropped(tmp_path):
    count = int(os.environ.get("TREADLE_TEST_KERNELS", "250"))
    body = f"""
        import ctypes, gc

        def compile_and_drop(factors):
            for factor in factors:
                kernel = ti.kernel_from_source(f"def k(n: int) -> int: return n * {{factor}}")
                assert kernel(2) == 2 * factor
                if factor % 10 == 0:
                    gc.collect()
            ctypes.CDLL(None).malloc_trim(0)  # Freed pages would hide or mimic a leak.
            return status("VmRSS")

        gc.freeze()
        before = compile_and_drop(range(-100, 1))
        print(compile_and_drop(range(1, {count} + 1)) - before)
    """
    assert int(last_line_of(script(tmp_path, body))) < 256 << 10
