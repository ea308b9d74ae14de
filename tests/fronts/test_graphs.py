"""ti.graph."""

import numpy as np
import pytest

import treadle as ti
from treadle.graph import Arg, ArgKind, GraphBuilder

POINTS = Arg(ArgKind.NDARRAY, "points", ti.math.vec2, ndim=1)
TURN = Arg(ArgKind.MATRIX, "turn", ti.math.mat2)
STEP = Arg(tag=ArgKind.SCALAR, name="step", dtype=ti.i32)


@ti.kernel
def shift(points: ti.types.ndarray(ndim=1), step: int):
    for i in points:
        points[i] += step


@ti.data_oriented
class Turner:
    @ti.kernel
    def turn(self, matrix: ti.math.mat2, points: ti.types.ndarray(ti.math.vec2)):
        for i in points:
            points[i] = matrix @ points[i]


@pytest.fixture
def graph():
    builder = GraphBuilder()
    both = builder.create_sequential()
    both.dispatch(shift, POINTS, STEP)
    builder.append(both)
    both.dispatch(Turner().turn, TURN, POINTS)
    builder.append(both)
    graph = builder.compile()
    both.dispatch(shift, POINTS, STEP)
    return graph


def arguments():
    return {"points": ti.ndarray(ti.math.vec2, 3), "turn": ti.math.mat2(0, -1, 2, 0), "step": 3}


def test_a_graph_makes_its_calls_in_order(graph):
    given, expected = arguments() | {"unused": None}, np.zeros(2)
    for step, turn in [(3, given["turn"]), (-1, ti.Vector([0, -1, 2, 0]))]:
        graph.run(given | {"step": step, "turn": turn})
        for _ in range(2):
            expected = [[0, -1], [2, 0]] @ (expected + step)
        assert (given["points"].to_numpy() == expected).all()


@pytest.mark.parametrize(
    "change",
    [
        {"step": 0.5},
        {"turn": ti.math.vec2(1, 2)},
        {"points": np.zeros((3, 2))},
        {"points": np.zeros((3, 3), np.float32)},
        {"points": 1},
    ],
)
def test_a_wrong_argument_stops_the_run_before_any_call(graph, change):
    given = arguments()
    with pytest.raises(TypeError, match=f"the graph takes '{min(change)}'"):
        graph.run(given | change)
    assert not given["points"].to_numpy().any()


def test_a_missing_argument_is_named(graph):
    with pytest.raises(TypeError, match="missing its argument 'points', a 1-D array of f32"):
        graph.run({})


@pytest.mark.parametrize(
    "args",
    [
        (POINTS,),
        (POINTS, 1),
        (STEP, POINTS),
        (POINTS, Arg(ArgKind.SCALAR, "step", ti.f32)),
        (Arg(ArgKind.NDARRAY, "grid", ti.f32, 2), STEP),
    ],
)
def test_args_must_suit_the_kernel(args):
    with pytest.raises(TypeError, match=r"shift\(\)"):
        GraphBuilder().dispatch(shift, *args)


def test_faulty_graphs_are_refused():
    builder = GraphBuilder()
    builder.dispatch(shift, POINTS, STEP)
    builder.dispatch(shift, Arg(ArgKind.NDARRAY, "points", ti.i32, 1), STEP)
    with pytest.raises(TypeError, match="two Args have one name"):
        builder.compile()
    builder.append(builder)
    with pytest.raises(ValueError, match="cannot contain itself"):
        builder.compile()
    with pytest.raises(TypeError, match="needs ndim"):
        Arg(ArgKind.NDARRAY, "x", ti.f32)
    with pytest.raises(TypeError, match="is a MATRIX"):
        Arg(ArgKind.MATRIX, "x", ti.f32)
    with pytest.raises(NotImplementedError, match="no textures"):
        Arg(ArgKind.TEXTURE, "x", ndim=2)
