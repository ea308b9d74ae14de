"""Pointer, bitmasked and dynamic levels. test_random_trees.py tries them in any nesting."""

import copy
import pickle

import numpy as np
import pytest
from support import ROOT, kernel_of, last_line_of, write_script

import treadle as ti

pytestmark = pytest.mark.not_on_webgpu


def run(body, **names):
    """Runs statements as a kernel, and gives the 8 integers that they may leave in `out`."""
    out = np.zeros(8, np.int32)
    kernel_of("out", body, **names)(out)
    ti.sync()
    return out.tolist()


def placed(level, dtype=ti.i32, **options):
    field = ti.field(dtype)
    level.place(field, **options)
    return field


def test_a_write_activates_its_block_and_a_read_does_not():
    blocks = ti.root.pointer(ti.i, 4)
    x = placed(blocks.dense(ti.i, 4))
    body = """
out[0] = x[1]
x[5] = x[5]
x[9] += 0
for i in x:
    out[1] += i
for k in range(4):
    out[2 + k] = ti.is_active(blocks, k)"""
    assert run(body, x=x, blocks=blocks)[:6] == [0, sum(range(4, 12)), 0, 1, 1, 0]


@pytest.mark.parametrize("kind", ["pointer", "bitmasked"])
def test_a_deactivated_cell_is_zero_at_once(kind):
    cells = getattr(ti.root, kind)(ti.i, 4)
    body = "x[1] = 7\nti.deactivate(cells, 1)\nout[0] = x[1]\nx[1] += 1\nout[1] = x[1]"
    assert run(body, x=placed(cells), cells=cells)[:2] == [0, 1]


@pytest.mark.cpu_only
@pytest.mark.parametrize("kind", ["pointer", "bitmasked"])
def test_a_write_activates_again_what_a_loop_has_deactivated(kind):
    level = getattr(ti.root, kind)(ti.i, 8)
    x = placed(level.dense(ti.i, 4))
    run("x[3] = 1\nfor i in level: ti.deactivate(level, i)\nx[3] = 2", x=x, level=level)
    x[20] = 5
    assert (x[3], x[23]) == (2, 0)


@pytest.mark.cpu_only
def test_a_loop_does_not_visit_what_a_later_write_activates():
    x = placed(ti.root.pointer(ti.i, 8).dense(ti.i, 4))
    assert run("p = out[7] + 3\nx[p] = 1\nfor i in x: out[0] += 1\nx[p + 1] = 2", x=x)[0] == 4


@pytest.mark.cpu_only
def test_a_write_after_a_break_activates_nothing():
    x, y = (placed(ti.root.pointer(ti.i, 8).dense(ti.i, 4)) for _ in range(2))
    x[0] = 0
    loop = "ti.loop_config(serialize=True)\nfor i in x:\n    if x[i] == 0: break\n    y[i] = 1"
    assert run(f"{loop}\nfor i in y: out[0] += 1", x=x, y=y)[0] == 0


def test_activating_activates_the_ancestors_and_nothing_else():
    blocks = ti.root.pointer(ti.i, 4)
    cells = blocks.bitmasked(ti.i, 4)
    placed(cells)
    body = """
ti.activate(cells, [9])
for i in cells:
    out[0] += i
for i in range(16):
    out[1] += ti.is_active(cells, i)
ti.deactivate(cells, 9)
out[2] = ti.is_active(blocks, 2)"""
    assert run(body, blocks=blocks, cells=cells)[:3] == [9, 1, 1]


@pytest.mark.cpu_only
def test_rescale_index_ignores_offsets():
    blocks = ti.root.pointer(ti.ij, (4, 2))
    x = placed(blocks.dense(ti.ij, (2, 8)), offset=(-4, 0))
    body = """
out[0], out[1] = ti.rescale_index(x, blocks, [5, 9])
out[2], out[3] = ti.rescale_index(blocks, x, ti.Vector([3, 1]))
x[-4, 15] = 1
for i, j in x.parent(2):
    out[4], out[5] = i, j"""
    assert run(body, x=x, blocks=blocks)[:6] == [2, 1, 6, 8, 0, 1]
    assert list(ti.rescale_index(x, blocks, [5, 9])) == [2, 1]


def test_lists_of_structs():
    pair = ti.types.struct(a=ti.i32, b=ti.types.vector(2, ti.f32))
    lists = ti.root.dense(ti.i, 3).dynamic(ti.j, 8, chunk_size=2)
    x = placed(lists, pair)
    body = """
x[1].append(pair(4, [5, 6]))
out[0] = ti.append(lists, 1, pair(7, [8, 9]))
x[2, 4].a = 1
out[1], out[2], out[3] = x[0].length(), x[1].length(), ti.length(lists, 2)
x[2].deactivate()
out[4] = x[2].length() + x[2, 4].a"""
    assert run(body, x=x, lists=lists, pair=pair)[:5] == [1, 0, 2, 5, 0]
    assert x.a.to_numpy()[1, :3].tolist() == [4, 7, 0]
    assert list(x[1, 1].b) == [8, 9]


def test_a_full_list_keeps_its_length_and_its_elements():
    x = placed(ti.root.dynamic(ti.i, 20, chunk_size=8))
    with pytest.raises(IndexError, match="all of its 20 elements"):
        run("for i in range(1, 500):\n    x.append(i)", x=x)
    assert run("out[0] = x.length()", x=x)[0] == 20
    assert len(set(x.to_numpy()) - {0}) == 20


def test_an_index_out_of_range_changes_nothing():
    blocks = ti.root.pointer(ti.ij, 4)
    x = placed(blocks.dense(ti.ij, 4))
    x[15, 15] = 1
    with pytest.raises(IndexError, match="index 17 is out of range for axis 1"):
        run("x[0, 17] = 1", x=x)
    with pytest.raises(IndexError, match="index 16 is out of range for axis 0"):
        run("for i, j in x:\n    out[0] += x[i + 1, j]", x=x)
    with pytest.raises(IndexError):
        x[0, 16] = 1
    assert run("for i, j in blocks:\n    out[0] += 1", blocks=blocks)[0] == x.to_numpy().sum() == 1


def test_a_full_level_is_a_memory_error_and_its_blocks_can_be_used_again(monkeypatch):
    monkeypatch.setenv("TREADLE_SPARSE_MEMORY_GB", str(2**-14))
    blocks = ti.root.pointer(ti.i, 1000)
    x = placed(blocks.dense(ti.i, 256))
    fill = kernel_of("ends", "for k in range(ends[0], ends[1]):\n    x[k * 256] = k + 1", x=x)
    fill(np.array([0, 10]))
    with pytest.raises(MemoryError, match="TREADLE_SPARSE_MEMORY_GB"):
        fill(np.array([10, 1000]))
    assert x[:2560:256].tolist() == [*range(1, 11)]
    blocks.deactivate_all()
    fill(np.array([900, 950]))
    assert x.to_numpy().sum() == sum(range(901, 951))


@pytest.mark.cpu_only
def test_a_serial_loop_uses_freed_blocks_again():
    blocks = ti.root.pointer(ti.i, 1)
    x = placed(blocks.pointer(ti.i, 4).dense(ti.i, 4))
    body = """
ti.loop_config(serialize=True)
for k in range(20000):
    x[k % 16] += 1
    out[0] += x[k % 16]
    ti.deactivate(blocks, 0)"""
    assert run(body, x=x, blocks=blocks)[0] == 20000


@pytest.mark.cpu_only
def test_many_threads_activate_and_append_at_once(rng):
    blocks = ti.root.pointer(ti.i, 64).pointer(ti.i, 64)
    x, members = placed(blocks.bitmasked(ti.i, 4)), placed(blocks.dynamic(ti.j, 256, 4))
    body = "for k in keys:\n    x[keys[k]] += 1\n    members[keys[k] // 4].append(k + 1)"
    count = kernel_of("keys", body, x=x, members=members)
    for _ in range(3):
        ti.deactivate_all_snodes()
        count(keys := rng.integers(0, 16384, 200_000, np.int32))
        np.testing.assert_array_equal(x.to_numpy(), np.bincount(keys, minlength=16384))
        sums = np.bincount(keys // 4, np.arange(1, len(keys) + 1), 4096)
        np.testing.assert_array_equal(members.to_numpy().sum(1), sums)


@pytest.mark.cpu_only
def test_a_sum_has_the_same_bits_however_its_blocks_were_activated(rng):
    blocks = ti.root.pointer(ti.i, 4096)
    x = placed(blocks.dense(ti.i, 16), ti.f32)
    write = kernel_of("order", "for k in order:\n    x[order[k]] = ti.sin(order[k])", x=x)
    total = kernel_of("out", "for i in x:\n    out[0] += x[i]", x=x)
    sums = np.zeros((3, 1), np.float32)
    for out in sums:
        blocks.deactivate_all()
        write(rng.permutation(50_000).astype(np.int32))
        total(out)
    assert sums[0] == sums[1] == sums[2] == pytest.approx(np.sin(np.arange(50_000)).sum(), abs=0.01)


SHAPES = [(ti.ij, (16, 16)), (ti.ijk, (4, 4, 4)), (ti.ij, (3, 5)), (ti.ijk, (2, 8, 8))]


@pytest.mark.parametrize(
    ("axes", "block"),
    [
        pytest.param(*SHAPES[1], marks=pytest.mark.cpu_only),
        *(pytest.param(*x, marks=pytest.mark.slow) for x in SHAPES[::2]),
    ],
)
def test_neighbours_across_the_edges_of_blocks(axes, block, rng):
    rank = len(axes)
    x, y = (placed(ti.root.pointer(axes, 5).dense(axes, block)) for _ in range(2))
    coarse = placed(ti.root.pointer(axes, 3).dense(axes, block))
    chosen = np.kron(np.pad(rng.random((3,) * rank) < 0.6, 1), np.ones(block, np.int32))
    values = chosen * rng.integers(1, 99, chosen.shape, np.int32)
    x.from_numpy(values)
    body = """
for I in ti.grouped(x):
    total = 0
    for d in ti.static(ti.grouped(ti.ndrange(*[(-1, 2)] * rank))):
        total = (total * 3 + x[I + d]) & 0xFFFF
    y[I] = total
    coarse[I // 2] += x[I]
for I in ti.grouped(y):
    y[I] += coarse[(I + 1) // 2]"""
    run(body, x=x, y=y, coarse=coarse, rank=rank)
    total, cells = np.zeros_like(values), np.indices(values.shape)
    for d in np.ndindex((3,) * rank):
        total = (total * 3 + np.roll(values, 1 - np.array(d), range(rank))) & 0xFFFF
    halves = np.zeros(coarse.shape, np.int32)
    np.add.at(halves, tuple(cells // 2), values)
    np.testing.assert_array_equal(coarse.to_numpy(), halves)
    np.testing.assert_array_equal(y.to_numpy(), chosen * (total + halves[tuple((cells + 1) // 2)]))


@pytest.mark.cpu_only
@pytest.mark.parametrize("interpret", [False, True])
def test_strays_can_read_zero(interpret):
    ti.init(check_out_of_bound="zero", interpret=interpret)
    x, y = (placed(ti.root.pointer(ti.i, 2).dense(ti.i, 8)) for _ in range(2))
    x[8:] = np.arange(8)
    with pytest.warns(RuntimeWarning, match="out of range"):
        run("for i in x:\n    y[i + 8] = 1\n    y[i] = x[i + 1] + 1", x=x, y=y)
    assert y.to_numpy().tolist() == [0] * 8 + [2, 3, 4, 5, 6, 7, 8, 1]


@pytest.mark.cpu_only
def test_access_from_python():
    ti.init(interpret=True)
    x = placed(
        ti.root.pointer(ti.ij, 2**15).dense(ti.ij, 2), ti.types.vector(2, ti.f32), offset=(-9, 0)
    )
    x[-9, 60_000] = [1, 2]
    view = x[-9, 60_001]
    view[1] = 5
    x.get_scalar_field(0)[-8, 60_000] = 7
    assert x[-9:-7, 60_000:60_002].tolist() == [[[1, 2], [0, 5]], [[7, 0], [0, 0]]]
    x.fill([3, 4])
    assert (list(view), list(x[0, 0])) == ([3, 4], [0, 0])
    with pytest.raises(TypeError, match="sparse"):
        kernel_of("a", "a[0, 0][0] = 1")(x)


@pytest.mark.cpu_only
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_has_a_tree_of_its_own(duplicate):
    ti.init(interpret=True)
    blocks = ti.root.pointer(ti.i, 8)
    x, lists = placed(blocks.dense(ti.i, 2), offset=-4), placed(blocks.dynamic(ti.j, 9))
    x[-3], lists[5, 2] = 6, 0
    made = duplicate({"x": x, "lists": lists, "blocks": blocks})
    blocks.deactivate_all()
    body = "for i in blocks:\n    out[0] += 1 + i\nout[1], out[2] = x[-3], lists[5].length()"
    assert run(body, **made)[:3] == [7, 6, 3]


@pytest.mark.cpu_only
def test_a_stored_pickle_opens():
    """It is the first format of a sparse tree, and never changes."""
    blocks, x, members = pickle.loads((ROOT / "tests/stored/sparse-1.pickle").read_bytes())
    assert x[-3].to_list() == [1, 2] and members[6, :4].tolist() == [0, 0, 7, 0]
    body = "for i in x: out[0] += i\nfor i in blocks: out[1] += i\nout[2] = members[6].length()"
    assert run(body, blocks=blocks, x=x, members=members)[:3] == [-3 + 9, 1 + 4 + 6, 3]


@pytest.mark.cpu_only
def test_a_kernel_clears_a_field_that_was_placed_after_it_was_compiled():
    blocks = ti.root.pointer(ti.i, 2)
    x = placed(blocks.dense(ti.i, 2), ti.f32)
    blocks.lazy_grad()
    clear = kernel_of("out", "ti.deactivate(blocks, 0)\nx[0] = 1", x=x, blocks=blocks)
    clear(np.zeros(1))
    x.grad[1] = 5
    for _ in range(2):
        clear(np.zeros(1))
        assert x.grad[1] == 0


@pytest.mark.cpu_only
def test_a_destroyed_tree_cannot_be_used():
    builder = ti.FieldsBuilder()
    blocks = builder.pointer(ti.i, 4)
    x = placed(blocks)
    count = kernel_of("out", "for i in blocks:\n    out[0] += 1", blocks=blocks)
    count(np.zeros(1))
    builder.finalize().destroy()
    for use in (lambda: count(np.zeros(1)), lambda: x[0], blocks.deactivate_all):
        with pytest.raises(RuntimeError, match="destroyed"):
            use()


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("ti.is_active(x.parent(), 0)", "needs a pointer or bitmasked level"),
        ("ti.deactivate(ti.root, 0)", "needs a pointer, bitmasked or dynamic level"),
        ("ti.append(blocks, 0, 1)", "needs a dynamic level"),
        ("ti.append(lists.parent(), 0, [1, 2])", "has 1 numbers, but the value has 2"),
        ("ti.activate(blocks, [0, 0])", "has 1 axis, but is given 2"),
        ("for k in range(2):\n    for i in x:\n        pass", "inside another loop"),
    ],
)
def test_refusals(body, message):
    blocks = ti.root.pointer(ti.i, 4)
    x, lists = placed(blocks.dense(ti.i, 2)), placed(blocks.dynamic(ti.j, 4))
    with pytest.raises(ti.CompileError, match=message):
        run(body, x=x, lists=lists, blocks=blocks)


def test_levels_that_cannot_be_made():
    with pytest.raises(ValueError, match="an axis that no level above it has"):
        ti.root.dense(ti.i, 2).dynamic(ti.i, 4)
    with pytest.raises(ValueError, match="cells along each of its axes"):
        ti.root.pointer(ti.i, 2**20).dense(ti.i, 2**20)


MEMORY = """
    def megabytes():
        return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 20

    builder, x = ti.FieldsBuilder(), ti.field(ti.f32)
    {levels}.dense(ti.ijk, 16).place(x)

    @ti.kernel
    def scatter() -> ti.i32:
        for k in range(4000):
            corner = ti.Vector([ti.random(ti.u32) % 4096 for _ in range(3)], ti.i32) * 16
            for d in ti.grouped(ti.ndrange(16, 16, 16)):
                x[corner + d] = 1
        cells = 0
        for I in ti.grouped(x):
            cells += int(x[I])
        return cells

    sizes = []
    for _ in range(4):
        builder.deactivate_all()
        assert scatter() == 4000 * 16**3
        sizes.append(megabytes())
    builder.destroy()
    print(sizes[0], sizes[-1], megabytes())
"""


@pytest.mark.slow
@pytest.mark.cpu_only
@pytest.mark.parametrize("sizes", [[4096], [16, 16, 16]])
def test_memory_follows_the_active_cells(sizes, tmp_path):
    levels = "builder" + "".join(f".pointer(ti.ijk, {size})" for size in sizes)
    script = write_script(tmp_path, MEMORY.format(levels=levels))
    first, last, destroyed = map(int, last_line_of(script).split())
    assert last < min(400, first + 60)
    assert destroyed < last - 60


def test_a_loop_that_reads_a_pivot_row_goes_over_the_active_cells_alone():
    x = placed(ti.root.pointer(ti.ij, 2**10).pointer(ti.ij, 2**7).dense(ti.ij, 8))
    body = """
x[1, 1] = 3
for i, j in x:
    x[i, j] = max(x[i, j], x[1, j])
out[0] = x[7, 1]"""
    assert run(body, x=x)[0] == 3
