"""ti.simt: blocks of threads, with shared arrays, barriers, votes and shuffles."""

import numpy as np
import pytest

import treadle as ti
from treadle.simt import block, warp

Array = ti.types.ndarray()
ALL = 0xFFFFFFFF


def test_a_tiled_sum_with_barriers_in_a_loop():
    @ti.kernel
    def run(x: Array, out: Array):
        ti.loop_config(block_dim=32)
        for i in out:
            t = i % 32
            tile = ti.simt.block.SharedArray((32,), ti.i32)
            total = 0
            for k in range(x.shape[0] // 32):
                tile[t] = x[32 * k + t]
                ti.simt.block.sync()
                for j in range(32):
                    total += tile[j] * (i + j)
                ti.simt.block.sync()
            out[i] = total

    x, out = np.arange(96, dtype=np.int32), np.zeros(128, np.int32)
    run(x, out)
    assert out.tolist() == [(x * (i + x % 32)).sum() for i in range(128)]
    assert "in order on one thread" not in run.explain(x, out)


@pytest.mark.parametrize("count", [0, 1, 64, 150])
def test_a_reduction_in_a_while_loop_with_a_short_last_block(count):
    @ti.kernel
    def run(x: Array, sums: Array) -> ti.i32:
        total = 0
        ti.loop_config(block_dim=64)
        for i in range(3, x.shape[0] + 3):
            t = block.thread_idx()
            part = block.SharedArray(64, ti.i32)
            part[t] = x[i - 3]
            gap = 32
            while gap:
                block.sync()
                if t < gap:
                    part[t] += part[t + gap]
                gap //= 2
            if t == 0:
                sums[block.global_thread_idx() // 64] = part[0]
                total += part[0]
        return total

    x, sums = np.arange(count, dtype=np.int32) + 1, np.zeros(3, np.int32)
    assert run(x, sums) == x.sum()
    assert sums.tolist() == [x[k : k + 64].sum() for k in (0, 64, 128)]


def test_threads_that_leave_early_and_local_arrays():
    @ti.kernel
    def run(turns: Array, out: Array):
        ti.loop_config(block_dim=16)
        for i in turns:
            if turns[i] == 0:
                continue
            seen = ti.Vector.zero(ti.i32, 40)
            for k in range(turns[i]):
                if k == 4:
                    break
                seen[k] = block.sync_count_nonzero(1)
            out[i] = seen.sum() + 1000 * block.sync_count_nonzero(turns[i] > 2)

    turns, out = np.arange(40, dtype=np.int32) * 5 % 7, np.zeros(40, np.int32)
    run(turns, out)
    for i, own in enumerate(turns):
        peers = turns[i // 16 * 16 :][:16]
        seen = sum((peers > k).sum() for k in range(min(own, 4)))
        assert out[i] == (seen + 1000 * (peers > 2).sum() if own else 0)


def test_two_axes_and_shared_vectors():
    @ti.kernel
    def run(out: Array):
        ti.loop_config(block_dim=10)
        for i, j in ti.ndrange((1, 6), 4):
            places = block.SharedArray(10, ti.math.ivec2)
            places[block.thread_idx()] = [i, j]
            block.sync()
            out[i - 1, j] = places[9 - block.thread_idx()].dot(ti.math.ivec2(4, 1)) - 4

    out = np.zeros((5, 4), np.int32)
    run(out)
    assert out.ravel().tolist() == [*range(9, -1, -1), *range(19, 9, -1)]


def bits(flags):
    return sum(int(flag) << lane for lane, flag in enumerate(flags))


WARP_OPERATIONS = {
    "warp.shfl_sync_i32(ALL, x[i], 37)": lambda x, lane: x[5],
    "warp.shfl_sync_f32(ALL, x[i] / 2, x[i]) * 2": lambda x, lane: x[x[lane]],
    "warp.shfl_up_i32(ALL, x[i], 3)": lambda x, lane: x[lane - 3 * (lane >= 3)],
    "warp.shfl_down_f32(ALL, x[i], 3)": lambda x, lane: x[lane + 3 * (lane + 3 < len(x))],
    "warp.shfl_xor_i32(ALL, x[i], 1)": lambda x, lane: x[lane ^ 1],
    "ti.u32(warp.ballot(x[i] & 1))": lambda x, lane: bits(x & 1),
    "warp.any_nonzero(ALL, i == 40)": lambda x, lane: x[0] == 1,
    "warp.all_nonzero(0xF, i % 32 < 4)": lambda x, lane: 1,
    "warp.unique(ALL, i < 40)": lambda x, lane: x[0] != 1,
    "warp.match_any(ALL, x[i])": lambda x, lane: bits(x == x[lane]),
    "warp.match_all(ALL, i < 40)": lambda x, lane: ALL * (x[0] != 1),
    "warp.active_mask() if x[i] else 0": lambda x, lane: bits(x != 0) * (x[lane] != 0),
    "block.sync_any_nonzero(i == 40)": lambda x, lane: x[0] != 2,
    "block.sync_all_nonzero(i != 40)": lambda x, lane: x[0] == 2,
}


def test_votes_and_shuffles():
    lines = "".join(f"        out[{k}, i] = {text}\n" for k, text in enumerate(WARP_OPERATIONS))
    run = ti.kernel_from_source(
        "def run(x: Array, out: Array):\n    ti.loop_config(block_dim=64)\n    for i in x:\n"
        + lines,
        globals(),
    )
    x = np.random.default_rng(1).integers(0, 8, 76, np.int32)
    x[::32] = [0, 1, 2]  # The number of the warp.
    out = np.zeros((len(WARP_OPERATIONS), 76), np.int64)
    run(x, out)
    for row, (text, expected) in zip(out, WARP_OPERATIONS.items(), strict=True):
        assert row.tolist() == [expected(x[i // 32 * 32 :][:32], i % 32) for i in range(76)], text


def test_serial_code_is_a_block_of_one_thread():
    @ti.kernel
    def run() -> ti.i32:
        block.sync()
        return warp.shfl_down_i32(ALL, 7, 1) + block.sync_count_nonzero(1) + block.thread_idx()

    assert run() == 8


def test_blocks_that_depend_on_each_other_run_in_order():
    @ti.kernel
    def run(x: Array):
        ti.loop_config(block_dim=32)
        for i in range(x.shape[0] - 32):
            before = block.SharedArray(32, ti.i32)
            before[i % 32] = x[i]
            block.sync()
            x[i + 32] = before[31 - i % 32] + 1

    x = np.zeros(32 * 40, np.int32)
    run(x)
    assert x.tolist() == [i // 32 for i in range(len(x))]
    assert "in order on one thread" in run.explain(x)


def test_threads_that_meet_between_barriers_run_in_order():
    @ti.kernel
    def run(out: Array):
        ti.loop_config(block_dim=64)
        for i in out:
            chain = block.SharedArray(65, ti.i32)
            chain[i % 64 + 1] = chain[i % 64] + 1
            block.sync()
            out[i] = chain[64]

    out = np.zeros(128, np.int32)
    run(out)
    assert (out == 64).all()


def test_the_last_block_sees_the_others_after_a_fence():
    @ti.kernel
    def run(parts: Array, done: Array):
        ti.loop_config(block_dim=32)
        for i in parts:
            parts[i] = i
            ti.simt.grid.memfence()
            block.sync()
            if block.thread_idx() == 0 and ti.atomic_add(done[0], 1) == 7:
                for k in range(256):
                    done[1] += parts[k]

    done = np.zeros(2, np.int32)
    run(np.zeros(256, np.int32), done)
    assert done.tolist() == [8, sum(range(256))]


def test_barriers_in_both_arms_need_the_block_to_agree():
    @ti.kernel
    def run(choice: Array, out: Array):
        ti.loop_config(block_dim=64)
        for i in out:
            if choice[i]:
                out[i] = block.sync_count_nonzero(1)
            else:
                out[i] = -block.sync_count_nonzero(1)

    choice, out = np.arange(128, dtype=np.int32) // 64, np.zeros(128, np.int32)
    run(choice, out)
    assert out.tolist() == [-64] * 64 + [64] * 64
    with pytest.raises(ValueError, match=r"(?s)both ways.*if choice"):
        run(np.roll(choice, 32), out)
        ti.sync()


def test_stray_accesses_stay_harmless_on_both_sides_of_a_barrier():
    ti.init(check_out_of_bound="zero")

    @ti.kernel
    def run(index: Array, x: Array):
        for i in index:
            k = index[i]
            before = x[k]
            block.sync()
            x[k] = before + 1

    x = np.ones(3, np.int32)
    with pytest.warns(RuntimeWarning, match="out of range"):
        run(np.array([0, 2**30, 2], np.int32), x)
        ti.sync()
    assert x.tolist() == [2, 1, 2]


def test_a_thread_that_fails_stops_and_holds_up_no_other():
    @ti.kernel
    def run(index: Array, x: Array):
        ti.loop_config(block_dim=32)
        for i in index:
            k = index[i]
            while x[k] < 3:
                block.sync()
                x[k] += 1

    index = np.arange(32, dtype=np.int32)
    index[5] = 2**30
    with pytest.raises(IndexError, match="1073741824"):
        run(index, np.zeros(32, np.int32))
        ti.sync()


@pytest.mark.parametrize(
    ("size", "body", "message"),
    [
        (32, "s = block.SharedArray(n, int)", "known at compile time"),
        (2048, "block.sync()", "at most 1024"),
        (32, "last = i; block.sync(); print(last)", "declare it inside the loop"),
        (32, "s = ti.scratch(int, i % 4 + 1); block.sync(); print(s[0])", "the same shape"),
    ],
)
def test_refusals(size, body, message):
    run = ti.kernel_from_source(
        f"def run(n: int):\n    last = 0\n    ti.loop_config(block_dim={size})\n"
        f"    for i in range(n):\n        {body}",
        globals(),
    )
    with pytest.raises(ti.CompileError, match=rf"(?s):\d+:\d+: .*{message}"):
        run(1)
