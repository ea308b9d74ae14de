"""ti.simt: votes and shuffles, made of shared arrays and barriers.

This file is kernel text, embedded in the compiler, under the same rules as matrix.py. A shared
array starts as zeros each time that it is declared, so one barrier is enough for each exchange.
"""

import treadle as ti


@ti.func
def global_thread_idx():
    return ti.simt._block_idx() * ti.simt._block_dim() + ti.simt.block.thread_idx()


@ti.func
def mem_sync():
    ti.simt.warp.sync(0)


@ti.func
def sync_count_nonzero(predicate):
    count = ti.simt.block.SharedArray(1, ti.i32)
    count[0] += ti.i32(predicate != 0)
    ti.simt.block.sync()
    return count[0]


@ti.func
def sync_any_nonzero(predicate):
    return ti.i32(sync_count_nonzero(predicate) != 0)


@ti.func
def sync_all_nonzero(predicate):
    return ti.i32(sync_count_nonzero(predicate == 0) == 0)


@ti.func
def _lane():
    return ti.simt.block.thread_idx() & 31


@ti.func
def _warp():
    return ti.simt.block.thread_idx() >> 5


@ti.func
def _lanes_where(condition):
    votes = ti.simt.block.SharedArray((ti.simt._block_dim() + 31) // 32, ti.u32)
    ti.atomic_or(votes[_warp()], ti.u32(condition) << _lane())
    ti.simt.warp.sync(0)
    return votes[_warp()]


@ti.func
def active_mask():
    return _lanes_where(True)


@ti.func
def ballot(predicate):
    return ti.i32(_lanes_where(predicate != 0))


@ti.func
def any_nonzero(mask, predicate):
    return ti.i32((_lanes_where(predicate != 0) & ti.u32(mask)) != 0)


@ti.func
def all_nonzero(mask, predicate):
    return 1 - any_nonzero(mask, predicate == 0)


@ti.func
def unique(mask, predicate):
    return all_nonzero(mask, predicate) | all_nonzero(mask, predicate == 0)


@ti.func
def _exchange(mask, value, dtype):
    """Gives the values of the block's threads, by warp and lane, and the lanes that take part."""
    values = ti.simt.block.SharedArray((ti.simt._block_dim() + 31) // 32 * 32, dtype)
    values[ti.simt.block.thread_idx()] = ti.cast(value, dtype)
    return values, active_mask() & ti.u32(mask)


@ti.func
def _shuffle(mask, value, source, dtype):
    values, lanes = _exchange(mask, value, dtype)
    is_there = (ti.u32(source) < 32) & (((lanes >> (source & 31)) & 1) != 0)
    return values[32 * _warp() + ti.select(is_there, source & 31, _lane())]


@ti.func
def shfl_sync_i32(mask, val, offset):
    return _shuffle(mask, val, ti.i32(offset) & 31, ti.i32)


@ti.func
def shfl_sync_f32(mask, val, offset):
    return _shuffle(mask, val, ti.i32(offset) & 31, ti.f32)


@ti.func
def shfl_up_i32(mask, val, offset):
    return _shuffle(mask, val, _lane() - (ti.i32(offset) & 31), ti.i32)


@ti.func
def shfl_up_f32(mask, val, offset):
    return _shuffle(mask, val, _lane() - (ti.i32(offset) & 31), ti.f32)


@ti.func
def shfl_down_i32(mask, val, offset):
    return _shuffle(mask, val, _lane() + (ti.i32(offset) & 31), ti.i32)


@ti.func
def shfl_down_f32(mask, val, offset):
    return _shuffle(mask, val, _lane() + (ti.i32(offset) & 31), ti.f32)


@ti.func
def shfl_xor_i32(mask, val, offset):
    return _shuffle(mask, val, _lane() ^ (ti.i32(offset) & 31), ti.i32)


@ti.func
def match_any(mask, value):
    values, lanes = _exchange(mask, value, ti.i32)
    same = ti.u32(0)
    ti.loop_config(serialize=True)
    for lane in range(32):
        same |= ti.u32(values[32 * _warp() + lane] == ti.i32(value)) << lane
    return same & lanes


@ti.func
def match_all(mask, val):
    lanes = active_mask() & ti.u32(mask)
    return ti.select(match_any(mask, val) == lanes, ti.u32(mask), ti.u32(0))
