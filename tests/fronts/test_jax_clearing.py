"""An output is cleared unless the kernel surely overwrites it, and is right either way."""

import textwrap

import numpy as np
import pytest

import treadle as ti

xla = pytest.importorskip("xla", exc_type=ImportError)
XLACustomOp = pytest.importorskip("treadle.jax").XLACustomOp

pytestmark = pytest.mark.cpu_only

# Each body is plain Python too. `x` has 12 elements, and `k` is 12 but traced.
EACH = "for i in range(12):\n    "
ROWS = "for i in range(3):\n  for j in range(4):\n    "
OVERWRITTEN = [
    ((12,), "for i in range(x.shape[0]): out[i] = x[i]"),
    ((12,), EACH + "out[11 - i] = x[i]"),
    ((12,), EACH + "out[i] = 1\n    for j in range(x[i]): out[i] += out[i]"),
    ((12,), EACH + "if x[i] > 4: out[i] = 1\n    else: out[i] = 2"),
    ((12,), EACH + "out[i] = 1\n    if x[i] > 4: continue\n    out[i] += 2"),
    ((12,), EACH + "out[i] = 1\n" + EACH + "out[x[i]] += 1"),
    ((12,), "out[0] = 1\nout[11] = 2\nfor i in range(1, 11): out[i] = 3"),
    ((12,), "for i in range(6):\n  out[2 * i] = 1\n  out[2 * i + 1] = 2"),
    ((12,), "for i in range(0, 12, 2):\n  out[i] = 1\n  out[i + 1] = 2"),
    ((12,), ROWS + "out[i * 4 + j] = x[j]"),
    ((12,), "if x.shape[0] > 5:\n  for i in range(12): out[i] = 1"),
    ((3, 4), ROWS + "out[i, j] = 1"),
    ((4, 3), ROWS + "out[j, i] = 1"),
    ((12, 2), EACH + "out[i, 0] = 1\n    out[i, 1] = out[i, 0]"),
    ((1,), "out[0] = x[3]"),
]
CLEARED = [
    ((12,), "pass"),
    ((13,), "for i in range(x.shape[0]): out[i] = x[i]"),
    ((12,), "for i in range(1, 12): out[i] = 1"),
    ((12,), "for i in range(k): out[i] = 1"),
    ((12,), "for i in range(0, 12, 2): out[i] = 1"),
    ((12,), "for i in range(6): out[2 * i] = 1"),
    ((12,), EACH + "out[i] += x[i]"),
    ((12,), EACH + "out[i] = out[i] + 1"),
    ((12,), EACH + "out[x[i]] = 1"),
    ((12,), EACH + "out[i // 2] = 1"),
    ((12,), EACH + "if x[i] > 4: out[i] = 1"),
    ((12,), EACH + "if x[i] > 4: continue\n    out[i] = 1"),
    ((12,), EACH + "for j in range(x[i]): out[i] = 1"),
    ((12,), EACH + "for j in range(x.shape[0] - 12): out[i] = 1"),
    ((12,), "for _ in range(1):\n  for i in range(12):\n    out[i] = 1\n    if i > x[5]: break"),
    ((12,), "for _ in range(1):\n  for i in range(12):\n    out[i] = 1\n    out[i] += out[11]"),
    ((12,), "if x[0] == 0: return\n" + EACH + "out[i] = 1"),
    ((12,), "if k < 5:\n  for i in range(12): out[i] = 1"),
    ((12,), "a = out[3]\n" + EACH + "out[i] = a"),
    ((12,), ROWS + "out[i * 3 + j] = 1"),
    ((15,), ROWS + "out[i * 5 + j] = 1"),
    ((3, 3), "for i in range(3): out[i, i] = 1"),
    ((3, 5), ROWS + "out[i, j] = 1"),
    ((4, 4), "for i in range(4):\n  for j in range(i + 1): out[i, j] = 1"),
    ((12, 3), EACH + "out[i, 0] = 1\n    out[i, 2] = 1"),
    ((2, 2), "out[0, 0] = 1\nout[1, 1] = 1"),
]


@pytest.mark.parametrize(("shape", "body"), OVERWRITTEN + CLEARED)
def test_output_that_held_something_else(shape, body):
    ti.init(interpret=True)
    head = "def kernel(x: ti.types.ndarray(), k: int, out: ti.types.ndarray()):\n"
    kernel = ti.kernel_from_source(head + textwrap.indent(body, "    "))
    x, k = np.arange(12, dtype=np.int32) % 7, np.array(12, np.int32)
    expected, out = np.zeros(shape, np.int32), np.full(shape, 99, np.int32)
    kernel.__wrapped__(x, k, expected)

    op = XLACustomOp(kernel)
    assert ("set to zero" in op.explain(x, k, outs=[out])) == ((shape, body) in CLEARED)
    program = xla.Program("cpu", lambda *ins: op(*ins, outs=[out]), x, k)
    buffers = [(each.ctypes.data, each) for each in (x, k, out)]
    assert program.call(buffers[:2], buffers[2:]) is None
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize(
    ("annotation", "shape", "body"),
    [
        ("", (), "out[None] = 1"),
        ("", (3, 4, 5), "for I in ti.grouped(out): out[I] = 1"),
        ("", (3, 4), "for i, j in ti.ndrange(*out.shape): out[i, j] = 1"),
        ("ti.math.vec3, 1", (5, 3), "for i in out: out[i] = ti.math.vec3(1)"),
        ("", (2**31 + 5,), "for i in out: out[i] = 1"),
    ],
)
def test_loops_over_the_output_overwrite_it(annotation, shape, body):
    text = f"def kernel(out: ti.types.ndarray({annotation})):\n    {body}"
    out = np.broadcast_to(np.float32(0), shape)
    assert "not cleared" in XLACustomOp(ti.kernel_from_source(text)).explain(outs=[out])
