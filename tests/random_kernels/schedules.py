"""Grows a random schedule for any kernel, dropping each step that treadle refuses."""

import collections
import random
import re

import treadle as ti

FACTORS = (1, 2, 2, 3, 4, 4, 5, 8, 8, 10, 16, 32, 100)
AXES = [f"{kind}Idx.{axis}" for kind in ("block", "thread") for axis in "xyz"]

STEPS = ("split", "fuse", "merge", "unroll", "parallel", "vectorize", "bind", "blocks")
STEPS += ("widen", "compute_inline", "cache_read", "cache_write") + (
    "tile",
    "reorder",
    "compute_at",
) * 2

outcomes = collections.Counter()


def _known(schedule, step, keywords, stage):
    """The names that the message about an unknown one lists."""
    try:
        schedule.kernel.schedule(f"{schedule}{step} ?\n").build().inspect(**keywords, stage=stage)
    except ti.ScheduleError as error:
        listed = re.search(r"s are (.*)", str(error))
        return [name for name in listed[1].split(", ") if name != "..."] if listed else []
    raise AssertionError("an unknown name was accepted")


def _tile_for_blocks(s, rng, near, arrays):
    """As for a GPU: tiles to blocks, their elements to threads, and copies in shared memory."""
    rows, columns, inner_rows, inner_columns = s.tile(near[0], near[1], *rng.choices(FACTORS, k=2))
    for loop, axis in zip((rows, columns, inner_rows, inner_columns), (1, 0, 4, 3)):
        if rng.random() < 0.85:
            s.bind(loop, AXES[axis])
    scratch = [name for name in arrays if name[0] == "t"]
    if scratch and rng.random() < 0.6:
        s.compute_at(scratch[-1], columns)
    else:
        rng.choice([s.cache_read, s.cache_read, s.cache_write])(
            rng.choice(arrays), "shared", columns
        )


def _add_step(s, name, rng, loops, arrays):
    start = rng.randrange(max(len(loops) - 1, 1))
    near, loop, factor = (loops * 3)[start : start + 3], rng.choice(loops), rng.choice(FACTORS)
    array, scope = rng.choice(arrays), rng.choice(["local", "shared"])
    steps = {
        "split": lambda: s.split(loop, factor),
        "fuse": lambda: s.fuse(*near[:2]),
        "tile": lambda: s.tile(*near[:2], factor, rng.choice(FACTORS)),
        "reorder": lambda: s.reorder(*rng.choice([near[1::-1], rng.sample(near, 3)])),
        "merge": lambda: s.merge(near[0], rng.choice(loops[start + 1 :] or loops)),
        "widen": lambda: s.widen(*near[:2]),
        "unroll": lambda: s.unroll(loop, rng.choice([None, 2, 3, 4])),
        "parallel": lambda: s.parallel(loop),
        "vectorize": lambda: s.vectorize(loop, rng.choice([None, factor])),
        "bind": lambda: s.bind(loop, rng.choice(AXES)),
        "compute_inline": lambda: s.compute_inline(array),
        "compute_at": lambda: s.compute_at(array, loop),
        "cache_read": lambda: s.cache_read(array, scope, rng.choice([None, loop, loop])),
        "cache_write": lambda: s.cache_write(array, scope, rng.choice([None, loop, loop])),
        "blocks": lambda: _tile_for_blocks(s, rng, near, arrays),
    }
    steps[name]()


def _extended(schedule, rng, keywords, stage):
    """Draws again while the step makes no sense, as for two loops that are not nested."""
    loops = _known(schedule, "unroll", keywords, stage)
    arrays = _known(schedule, "compute_inline", keywords, stage)
    name = rng.choice(STEPS + ("blocks", "bind") * 3 * (stage == "cuda"))
    for _ in range(6 if loops and arrays else 0):
        longer = schedule.kernel.schedule(str(schedule))
        _add_step(longer, name, rng, loops, arrays)
        try:
            longer.build().inspect(**keywords, stage=stage)
        except ti.ScheduleError as error:
            is_unsafe = "could change the result" in str(error)
            outcomes[name, "unsafe" if is_unsafe else "misplaced"] += 1
            if is_unsafe:
                break
        else:
            outcomes[name, "accepted"] += 1
            return longer
    return schedule


def random_schedule(kernel, keywords, seed, stage="c"):
    """`stage` is one of inspect's that needs no LLVM or NVRTC, and so is quick."""
    rng, schedule = random.Random(seed), kernel.schedule()
    for _ in range(rng.randint(2, 9)):
        schedule = _extended(schedule, rng, keywords, stage)
    return schedule
