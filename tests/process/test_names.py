"""A user's names and strings stay text in generated code. test_export.py has the same for C."""

import numpy as np
import pytest

import treadle as ti

# Keywords, types, macros and functions of C++, CUDA and LLVM, and the printer's own names.
NAMES = """
    auto char const double extern goto inline long new register signed sizeof static template this
    threadIdx blockDim warpSize float4 dim3 atomicAdd atomicCAS fabsf fmaxf sqrtf __shared__
    __syncthreads __CUDA_ARCH__ NULL INFINITY size_t entry define label ret work slots t1 u32 f32
    größe 数
""".split()


def test_names_that_generated_code_has_other_uses_for():
    sums = "".join(f"        {name} = x[i] + {k}.0\n" for k, name in enumerate(NAMES))
    uses = "".join(f"        if i % 2: {name} *= 2\n" for name in NAMES)
    kernel = ti.kernel_from_source(
        "def main(x: A, volatile: A) -> float:\n"
        "    switch = 0.0\n"
        f"    for i in x:\n{sums}{uses}"
        f"        switch = max(switch, ti.sqrt(abs({' + '.join(NAMES)})))\n"
        "        volatile[i % 2] += 1\n"
        "    return switch\n",
        {"A": ti.types.ndarray()},
    )
    x, counts = np.arange(100, dtype=np.float32), np.zeros(2, np.float32)
    assert kernel(x, counts) == np.sqrt(np.float32(2 * sum(99 + k for k in range(len(NAMES)))))
    assert counts.tolist() == [50, 50]


def test_strings_that_would_end_a_literal_or_a_comment(capsys):
    @ti.kernel
    def say(n: int):
        for i in range(1):  # */ #error " \
            print('"%s %n */ ??/ \\ \\00 é', n)
        assert n < 3, '100% "sure" */ \\'

    say(2)
    assert capsys.readouterr().out == '"%s %n */ ??/ \\ \\00 é 2\n'
    with pytest.raises(AssertionError, match=r'100% "sure" \*/ \\'):
        say(3)


def test_two_spellings_of_a_greek_letter_are_one_name():
    text = "def k(n: int) -> int:\n    \u00b5 = n + 1\n    return \u03bc"
    assert ti.kernel_from_source(text, {"\u03bc": 0})(4) == 5
