"""The disk cache: it is used, it is private, and damage to it costs only a compile."""

import os
import stat

import numpy as np
import pytest

import treadle as ti

pytestmark = pytest.mark.cpu_only


def run(factor=3, **options):
    """Compiles afresh, as a new process would."""
    ti.init(**options)
    kernel = ti.kernel_from_source(f"def k(x: ti.i32) -> ti.i32:\n    return {factor} * x")
    assert kernel(5) == 5 * factor


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "cache"


def test_an_entry_is_written_once_and_privately(folder):
    run()
    (entry,) = folder.iterdir()
    first = entry.stat()
    run()
    assert list(folder.iterdir()) == [entry] and entry.stat().st_ino == first.st_ino
    assert stat.S_IMODE(first.st_mode) == 0o600 and stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_the_cache_can_be_turned_off(folder):
    run(offline_cache=False)
    assert not folder.exists()


def test_a_damaged_entry_is_replaced(folder):
    run()
    (entry,) = folder.iterdir()
    sound = entry.read_bytes()
    flipped = [
        sound[:i] + bytes([sound[i] ^ 1]) + sound[i + 1 :] for i in (0, 50, len(sound) - 600)
    ]
    for damaged in (b"", sound[:5], sound[:-1], sound + b"x", *flipped):
        entry.write_bytes(damaged)
        run()
        assert entry.read_bytes() == sound


def test_another_kernels_entry_is_not_taken_for_ours(folder):
    run(3)
    (first,) = folder.iterdir()
    run(4)
    (second,) = set(folder.iterdir()) - {first}
    second.write_bytes(first.read_bytes())
    run(4)


def test_an_entry_that_others_can_write_is_not_used(folder):
    run()
    (entry,) = folder.iterdir()
    entry.chmod(0o666)
    run()
    assert stat.S_IMODE(entry.stat().st_mode) == 0o600


def test_a_folder_that_cannot_be_made(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TREADLE_CACHE_DIR", str(tmp_path / "file" / "cache"))
    run()


def test_old_entries_go_when_the_cache_is_full(folder):
    folder.mkdir()
    (folder / "notes.txt").write_text("not ours")
    old = [folder / f"kernel-{n:016x}" for n in range(12)]
    for age, entry in enumerate(old):
        entry.touch(0o600)
        os.truncate(entry, 30 << 20)  # Sparse, so it takes no room.
        os.utime(entry, (0, 10**9 - age))
    # Trimming happens about once for each 4 MB written, so write large entries until it does.
    for n in range(400):
        lines = "".join(f"        x[i] += {n + k}.5 * x[i] * x[i]\n" for k in range(150))
        kernel = ti.kernel_from_source(f"def k(x: ti.types.ndarray()):\n    for i in x:\n{lines}")
        kernel(np.zeros(1, np.float32))
        if not old[-1].exists():
            break
    assert old[0].exists() and not old[-1].exists() and (folder / "notes.txt").exists()
    assert sum(entry.stat().st_size for entry in folder.iterdir()) <= 257 << 20
