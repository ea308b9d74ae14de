"""Annotations that Python leaves as text."""

from __future__ import annotations

import runpy

import numpy as np
import pytest
from support import ROOT, run_command

import treadle as ti


def make(dtype, decorate=ti.kernel):
    @ti.func
    def narrowed(x: dtype) -> dtype:
        return x

    @decorate
    def k(x: ti.types.ndarray(ndim=1), y: ti.f64) -> tuple[dtype, ti.f64]:
        return y, narrowed(x[0])

    return k


@pytest.mark.parametrize("decorate", [ti.kernel, lambda function: ti.kernel(function)])
def test_annotations_see_the_locals_around_the_def(decorate):
    whole, real = make(ti.i32, decorate), make(ti.f64, decorate)
    assert whole(np.array([1.5]), 2.5) == (2, 1)
    assert real(np.array([1.5]), 2.5) == (2.5, 1.5)


@pytest.mark.parametrize("decorator", ["", "@ti.kernel"])
def test_generated_text(decorator):
    text = f"from __future__ import annotations\n{decorator}\ndef k(x: T) -> ti.i32: return x * 2"
    assert ti.kernel_from_source(text, {"T": ti.f32})(1.5) == 3


def test_faulty_annotation_is_reported_at_the_call():
    @ti.kernel
    def k(x: ti.f33):
        pass

    with pytest.raises(ti.CompileError, match=r"f33(.|\n)*def k\(x: ti.f33\)"):
        k(1)


@pytest.mark.cpu_only
def test_annotated_has_one_part_for_type_checkers_and_one_for_the_compiler(tmp_path, capfd):
    path = ROOT / "tests/installs/typed.py"
    runpy.run_path(str(path), run_name="__main__")
    assert run_command(capfd, "check", path)[:2] == (0, "energy: ok\nmove: ok\n")
