"""Argument packs."""

import pickle

import numpy as np
import pytest

import treadle as ti

Range = ti.types.struct(low=ti.i32, high=ti.i32)
Target = ti.types.argpack(out=ti.types.ndarray(ti.math.vec2, 1), span=Range)
Job = ti.types.argpack(gain=ti.f32, target=Target, offset=ti.math.vec2, x=ti.types.ndarray())


@ti.func
def put(target: Target, i, value):
    target.out[i] = value


@ti.kernel
def run(first: int, job: Job, last: ti.i64) -> ti.i64:
    for i in range(job.target.span.low, job.target.span.high):
        put(job.target, i, job.gain * job["x"][i] + job.offset)
    return first * last + job.x.shape[0]


def new_job():
    target = Target(ti.ndarray(ti.math.vec2, 3), Range(0, 2))
    return Job(2, target, offset=[10, 20], x=np.arange(3))


def test_a_pack_holds_arrays_and_packs_and_follows_changes():
    job = new_job()
    assert run(2, job, 5) == 13
    assert job.target.out.to_numpy().tolist() == [[10, 20], [12, 22], [0, 0]]
    job.gain, job["x"], job.offset[1], job.target.span.high = -1, np.ones(4), 7, 3
    assert run(last=1, job=job, first=1) == 5
    assert job.target.out.to_numpy().tolist() == [[9, 6]] * 3


def test_a_kernel_changes_only_its_own_copy_and_can_capture_a_pack():
    kind = ti.types.argpack(n=ti.i32, x=ti.types.ndarray())
    pack = kind(n=3, x=ti.ndarray(ti.i32, 1))

    @ti.kernel
    def count(given: kind) -> int:
        other = given
        other.n += 1
        other.x[0] += other.n
        return given.n + pack.n

    assert (count(pack), pack.n, pack.x[0]) == (6, 3, 4)
    pack.n = 5
    assert count(kind(1, pack.x)) == 6


def test_a_pack_in_python():
    kind = ti.types.argpack(n=int, inner=ti.types.argpack(v=ti.math.ivec2, on=bool))
    pack = kind(inner={"on": 1})
    assert pack.to_dict() == {"n": 0, "inner": {"v": [0, 0], "on": True}}
    assert (pack.keys, len(pack)) == (["n", "inner"], 2)
    assert isinstance(pack, kind) and not isinstance(pack, Job)
    assert pickle.loads(pickle.dumps(pack)).to_dict() == pack.to_dict()


@pytest.mark.parametrize(
    ("line", "error", "words"),
    [
        ("job.gian = 1", AttributeError, "no member 'gian'"),
        ("Job(gian=1)", TypeError, "at most one value"),
        ("job.gain = [1]", TypeError, "must be a number"),
        ("job.target = job", TypeError, "must be made by argpack"),
        ("run(1, job.target, 1)", TypeError, "argument 'job' must be made by argpack"),
        ("job.x = None; run(1, job, 1)", TypeError, "job_x"),
        ("job.target.out = np.zeros((3, 2)); run(1, job, 1)", ValueError, "job_target_out"),
        ("job.target.span.high = 4; run(1, job, 1)", IndexError, "out of range"),
        ("ti.types.argpack(a=str)", TypeError, "expected a type"),
    ],
)
def test_misuse_is_refused(line, error, words):
    with pytest.raises(error, match=words):
        exec(line, globals(), {"job": new_job()})


@pytest.mark.parametrize(
    "text",
    [
        "def k(a: Job, b: Job) -> Job: return a",
        "def k(a: Job, b: Job): a.x = b.x",
        "def k(a: Job, b: Job): put(Target(1, a.target.span), 0, 0)",
        "def k(a: Job, b: Job): ti.scratch(Job, 2)[0].gain = 1",
    ],
)
def test_an_array_in_a_pack_is_no_value(text):
    with pytest.raises(ti.CompileError):
        ti.kernel_from_source(text, globals())(new_job(), new_job())


def test_a_pack_holds_complex_numbers():
    Turn = ti.types.argpack(x=ti.types.ndarray(np.complex64), by=complex, plus=np.complex64)

    @ti.kernel
    def turn(pack: Turn):
        pack.x[0] = pack.x[0] * pack.by + pack.plus

    pack = Turn(x=np.complex64([2]), by=1j)
    turn(pack)
    pack.plus = 3
    turn(pack)
    assert pack.x[0] == 1
