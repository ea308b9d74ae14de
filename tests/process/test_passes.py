"""The stage after:PASS, which shows the IR after one pass."""

import numpy as np
import pytest

import treadle as ti


@ti.kernel
def double(x: ti.types.ndarray()):
    for i in x:
        x[i] *= 2


def after(name):
    return double.inspect(np.ones(1000, np.float32), stage=f"after:{name}")


def listed_passes():
    with pytest.raises(ValueError, match="no stage 'after:typing'; the passes are") as refusal:
        after("typing")
    return str(refusal.value).split("the passes are ")[1].split(", ")


def test_each_pass_that_the_error_lists_can_be_shown():
    names = listed_passes()
    assert {"schedule", "vectorise", "threads", "costs"} <= set(names)
    assert len(set(names)) == len(names)
    for name in names:
        assert after(name).startswith("kernel double:")


@pytest.mark.parametrize(
    ("earlier", "later", "word"),
    [
        ("hoist", "outline", "task of"),
        ("prepare", "vectorise", "f32x"),
        ("outer-updates", "threads", "share.thread"),
        ("threads", "launches", "launch for"),
    ],
)
def test_the_text_stops_at_the_pass(earlier, later, word):
    assert word not in after(earlier)
    assert word in after(later)


@pytest.mark.parametrize(
    "name", ["", "checks", "callback", "hoist ", pytest.param("x" * 5000, id="long")]
)
def test_other_names_are_refused(name):
    with pytest.raises(ValueError, match="the passes are trees, schedule, "):
        after(name)
