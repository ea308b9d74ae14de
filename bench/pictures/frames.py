"""What is drawn. Each function prepares its data, and returns one that draws a frame.

The same text runs under treadle and under Taichi.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

import treadle as ti

Draw = Callable[[], object]

GUI_SIZE, WINDOW_SIZE = (512, 512), (768, 768)


def random(*shape: int, seed: int = 0) -> Any:
    return np.random.default_rng(seed).random(shape, np.float32)


def field_of(array: Any) -> Any:
    made = ti.Vector.field(array.shape[-1], ti.f32, array.shape[:-1])
    made.from_numpy(array.astype(np.float32))
    return made


def near(points: Any, reach: float, seed: int) -> Any:
    return points + reach * (2 * random(*points.shape, seed=seed) - 1)


def single_circles(gui: Any) -> Draw:
    points = random(1000, 2)
    return lambda: [gui.circle(point, radius=3) for point in points]


def single_lines(gui: Any) -> Draw:
    pairs = list(zip(random(1000, 2), near(random(1000, 2), 0.03, 1), strict=True))
    return lambda: [gui.line(a, b, radius=2) for a, b in pairs]


def small_circles(gui: Any) -> Draw:
    points = random(100_000, 2)
    return lambda: gui.circles(points, radius=1.5, color=0x068587)


def mixed_circles(gui: Any) -> Draw:
    points, radii = random(5000, 2), 1 + 9 * random(5000, seed=1)
    colors = (random(5000, seed=2) * 0xFFFFFF).astype(np.uint32)
    return lambda: gui.circles(points, radius=radii, color=colors)


def short_lines(gui: Any) -> Draw:
    begin, end = random(20_000, 2), near(random(20_000, 2), 0.01, 1)
    return lambda: gui.lines(begin, end, radius=1)


def small_triangles(gui: Any) -> Draw:
    a, b, c = (near(random(20_000, 2), 0.01, seed) for seed in (1, 2, 3))
    return lambda: gui.triangles(a, b, c, color=0xEEEEF0)


def labels(gui: Any) -> Draw:
    return lambda: [gui.text(f"frame {gui.frame}, row {i}", (0.1, i / 20)) for i in range(1, 21)]


def gui_image(gui: Any) -> Draw:
    pixels = field_of(random(*GUI_SIZE, 3))
    return lambda: gui.set_image(pixels)


def lit(window: Any, add: Callable[[Any], object]) -> Draw:
    canvas, scene, camera = window.get_canvas(), window.get_scene(), ti.ui.Camera()
    camera.position(0.5, 1.2, 2.4)
    camera.lookat(0.5, 0.4, 0.5)

    def draw() -> None:
        scene.set_camera(camera)
        scene.ambient_light((0.2, 0.2, 0.2))
        scene.point_light((1, 2, 2), (0.8, 0.8, 0.8))
        add(scene)
        canvas.scene(scene)

    return draw


def sheet(n: int) -> tuple[Any, Any]:
    """The vertices and indices of a wavy square, with n vertices on a side."""
    x, z = np.mgrid[0 : 1 : n * 1j, 0 : 1 : n * 1j].reshape(2, -1)
    vertices = np.stack([2 * x - 0.5, 0.1 * np.sin(9 * x) * np.cos(7 * z), 2 * z - 0.5], axis=1)
    corners = np.arange(n * n, dtype=np.int32).reshape(n, n)[:-1, :-1].reshape(-1, 1)
    indices = ti.field(ti.i32, 6 * len(corners))
    indices.from_numpy((corners + np.array([0, 1, n, n, 1, n + 1], np.int32)).ravel())
    return field_of(vertices), indices


def spheres_and_mesh(window: Any) -> Draw:
    centers, (vertices, indices) = field_of(random(100_000, 3)), sheet(32)

    def add(scene: Any) -> None:
        scene.particles(centers, 0.004, color=(0.3, 0.6, 1))
        scene.mesh(vertices, indices, color=(0.9, 0.5, 0.2))

    return lit(window, add)


def large_spheres(window: Any) -> Draw:
    centers, colors = field_of(random(2000, 3)), field_of(random(2000, 3, seed=1))
    return lit(window, lambda scene: scene.particles(centers, 0.03, per_vertex_color=colors))


def cloth(window: Any) -> Draw:
    (vertices, indices), colors = sheet(128), field_of(random(128 * 128, 3))
    return lit(
        window, lambda scene: scene.mesh(vertices, indices, per_vertex_color=colors, two_sided=True)
    )


def canvas_circles(window: Any) -> Draw:
    canvas, centers = window.get_canvas(), field_of(random(50_000, 2))
    return lambda: canvas.circles(centers, 0.003, color=(0.1, 0.6, 0.6))


def canvas_lines(window: Any) -> Draw:
    ends = field_of(near(random(20_000, 2).repeat(2, axis=0), 0.01, 1))
    canvas = window.get_canvas()
    return lambda: canvas.lines(ends, 0.002, color=(1, 1, 1))


def canvas_image(window: Any) -> Draw:
    canvas, pixels = window.get_canvas(), field_of(random(*WINDOW_SIZE, 3))
    return lambda: canvas.set_image(pixels)


def stretched_image(window: Any) -> Draw:
    canvas, pixels = window.get_canvas(), field_of(random(256, 256, 3))
    return lambda: canvas.set_image(pixels)


ON_GUI = {
    "1,000 calls of `circle`": single_circles,
    "1,000 calls of `line`": single_lines,
    "100,000 small circles": small_circles,
    "5,000 circles of many sizes and colours": mixed_circles,
    "20,000 lines": short_lines,
    "20,000 triangles": small_triangles,
    "20 lines of text": labels,
    "An RGB field": gui_image,
}
ON_WINDOW = {
    "100,000 particles and a mesh": spheres_and_mesh,
    "2,000 large particles": large_spheres,
    "A mesh of 32,000 triangles": cloth,
    "50,000 circles": canvas_circles,
    "20,000 lines": canvas_lines,
    "An RGB field": canvas_image,
    "An RGB field, stretched": stretched_image,
}
