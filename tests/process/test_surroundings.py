"""What a process may be given: a cgroup's quota, a file that shrinks, a locale, an early end."""

import os
import subprocess

import numpy as np
import pytest
from support import child_env, last_line_of, write_script

import treadle as ti

pytestmark = pytest.mark.cpu_only

# Makes fopen look for the files of cgroups under the folder ROOT.
REDIRECTION = r"""
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

FILE *fopen(const char *path, const char *mode) {
    char moved[4096];
    snprintf(moved, sizeof moved, "%s%s", strstr(path, "/cgroup") ? ROOT : "", path);
    return ((FILE * (*)(const char *, const char *)) dlsym(RTLD_NEXT, "fopen"))(moved, mode);
}
"""


def version_1(group):
    return {f"cpu{group}/cpu.cfs_quota_us": "50000", f"cpu{group}/cpu.cfs_period_us": "100000"}


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
@pytest.mark.parametrize(
    "groups, files, is_limited",
    [
        ("5:cpuset:/other\n4:cpuacct,cpu:/job/task\n0::/", version_1("/job"), True),
        ("4:cpu,cpuacct:/as/the/host/sees/it", version_1(""), True),
        ("5:cpuset:/other\n4:cpu:/job", version_1("/other"), False),
        ("0::/job/task", {"job/cpu.max": "50000 100000", "job/task/cpu.max": "max 100000"}, True),
    ],
)
def test_threads_follow_the_quota(tmp_path, groups, files, is_limited):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups, "moved.c": REDIRECTION}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    flags = "-shared", "-fPIC", "-D_GNU_SOURCE", f'-DROOT="{tmp_path}"'
    subprocess.run(["cc", *flags, "moved.c", "-o", "moved.so"], cwd=tmp_path, check=True)
    script = """
        ti.init()
        print("up to 1 thread" in ti.kernel_from_source("def k(): pass").explain())
    """
    settings = {"LD_PRELOAD": str(tmp_path / "moved.so"), "TREADLE_NUM_THREADS": ""}
    assert last_line_of(write_script(tmp_path, script), **settings) == str(is_limited)


def test_a_fault_on_a_worker_reaches_the_handler(tmp_path):
    script = """
        import faulthandler, resource

        @ti.kernel
        def churn(x: Arr1):
            for i in x:
                for _ in range(200):
                    x[i] = ti.sin(x[i])

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        faulthandler.enable()
        ti.init(cpu_max_num_threads=2)
        x = np.memmap(sys.argv[0] + ".data", np.float32, "w+", shape=1 << 20)
        os.truncate(x.filename, x.nbytes // 2)
        churn(x)
    """
    command = write_script(tmp_path, script)
    done = subprocess.run(command, env=child_env(), capture_output=True, text=True, timeout=60)
    assert "Bus error" in done.stderr


def test_a_transform_after_the_main_thread_has_ended(tmp_path):
    script = """
        import threading
        from treadle import fft

        def later():
            threading.main_thread().join()
            print(fft.fft(np.ones((512, 512), np.complex64)).real.sum())

        threading.Thread(target=later).start()
    """
    assert float(last_line_of(write_script(tmp_path, script))) == 512 * 512


def test_a_result_of_broadcast_arrays_is_read_only():
    bump = ti.kernel_from_source("def k(x: ti.types.ndarray()): x[0, 0] += 1")
    stretched, whole = np.broadcast_arrays(np.zeros(3), np.zeros((2, 3)))
    bump(np.lib.stride_tricks.as_strided(whole, strides=stretched.strides))
    with pytest.raises(ValueError, match="read-only"):
        bump(stretched)


def test_numbers_are_written_alike_in_any_locale(tmp_path):
    (tmp_path / "comma.txt").write_text(
        'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'
    )
    # It warns of the categories that are left out, and so has a status of 1.
    subprocess.run(["localedef", "-c", "-i", "comma.txt", "./comma"], cwd=tmp_path, check=False)
    script = """
        import locale

        @ti.kernel
        def show(x: float):
            print(x * 1.5, f"{x:.2f}")

        locale.setlocale(locale.LC_NUMERIC, "comma")
        assert "1.5f" in show.inspect(0.5, stage="c")
        show(0.5)
        assert locale.localeconv()["decimal_point"] == ","
    """
    assert last_line_of(write_script(tmp_path, script), LOCPATH=str(tmp_path)) == "0.75 0.50"
