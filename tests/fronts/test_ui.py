"""ti.ui with no display. Expected pictures come from the geometry, worked out with NumPy."""

import numpy as np
import pytest
from screens import as_pixels, notebook
from support import last_line_of, write_script

import treadle as ti

pytest.importorskip("wgpu")

pytestmark = [pytest.mark.cpu_only, pytest.mark.slow]

W, H = SIZE = 150, 100
X, Y = np.indices(SIZE) + 0.5
RED, GREEN, BLUE, BLACK, WHITE = (1, 0, 0), (0, 1, 0), (0, 0, 1), (0, 0, 0), (1, 1, 1)
LEVEL = 1.01 / 255

# It faces the camera of the fixture `scene`, in whose picture a unit at z = 0 spans ZOOM pixels.
SQUARE = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)], float)
TWO_TRIANGLES = np.array([0, 1, 2, 0, 2, 3])
EYE, NEAR, FAR, ZOOM = 5, 1, 20, H / 2 / 5


@pytest.fixture
def window():
    made = ti.ui.Window("test", SIZE, show_window=False)
    yield made
    made.destroy()


@pytest.fixture(params=["painted", "shaded"])
def canvas(request, window, monkeypatch):
    """With no GPU the host paints the canvas, so the shaders are asked for too."""
    if request.param == "shaded":
        monkeypatch.setattr("treadle._ui.pipelines.has_no_gpu", lambda: False)
    return window.get_canvas()


@pytest.fixture
def camera():
    made = ti.ui.Camera()
    made.position(0, 0, EYE)
    made.lookat(0, 0, 0)
    made.fov(90)
    made.z_near(NEAR)
    made.z_far(FAR)
    return made


@pytest.fixture
def scene(window, camera):
    made = window.get_scene()
    made.set_camera(camera)
    made.ambient_light(WHITE)
    return made


def rgb(window, scene=None):
    if scene:
        window.get_canvas().scene(scene)
    image = window.get_image_buffer_as_numpy()
    assert image.shape == (*SIZE, 4) and image.dtype == np.float32 and (image[..., 3] == 1).all()
    return image[..., :3]


def assert_covers(image, outside_by, color=WHITE):
    """`outside_by` is how far each pixel lies outside the shape."""
    assert (outside_by < -0.05).any()
    assert np.abs(image[outside_by < -0.05] - color).max() < LEVEL
    assert not image[outside_by > 0.05].any()


def outside_box(x, y, half_width, half_height):
    return np.maximum(abs(X - x) - half_width, abs(Y - y) - half_height)


def field_of(array):
    made = ti.Vector.field(array.shape[-1], float, array.shape[:-1])
    made.from_numpy(array)
    return made


def depth_at(distance):
    return NEAR * (FAR - distance) / (distance * (FAR - NEAR))


def test_circles_are_round_and_later_ones_lie_on_top(window, canvas):
    centers = field_of(np.array([(0.2, 0.7), (np.nan, 0.5), (1e30, 0.5), (-5, 0.5)]))
    canvas.circles(centers, 0.2, RED)
    centers.fill(0.5)  # The call has taken a copy.
    assert_covers(rgb(window), np.hypot(X - 30, Y - 70) - 20, RED)
    colors, radii = np.array([RED, GREEN, BLUE, WHITE]), np.array([0.4, 0.3, 0.2, 0])
    canvas.circles(centers, 1, per_vertex_color=colors, per_vertex_radius=radii)
    assert rgb(window)[75, [50, 75, 85, 95]].tolist() == [*map(list, [BLUE, GREEN, RED, BLACK])]


def test_lines_have_their_width_and_blend_their_ends(window, canvas):
    points = np.array([(0.1, 0.1), (0, 0), (0.5, 0.9)])
    canvas.lines(points, 0.1, np.array([(0, 2), (1, 1)]), WHITE)
    along, across = 0.6 * (X - 45) + 0.8 * (Y - 50), 0.8 * (X - 45) - 0.6 * (Y - 50)
    assert_covers(rgb(window), np.maximum(abs(along) - 50, abs(across) - 5))
    canvas.lines(np.array([(0, 0.5), (1, 0.5)]), 0.1, per_vertex_color=np.array([BLACK, RED]))
    np.testing.assert_allclose(rgb(window)[:, 50, 0], X[:, 0] / W, atol=LEVEL)


def test_triangles_blend_their_corners(window, canvas):
    corners = (SQUARE + 1) / 2
    canvas.triangles(corners, indices=TWO_TRIANGLES, per_vertex_color=corners)
    np.testing.assert_allclose(rgb(window), np.dstack([X / W, Y / H, 0 * X + 0.5]), atol=LEVEL)
    canvas.triangles(corners, GREEN)
    assert_covers(rgb(window), Y - X * H / W, GREEN)


@pytest.mark.parametrize("shape", [SIZE, (7, 5), (W, 9), (1, H), (333, 214)])
def test_an_image_is_stretched_linearly(window, canvas, rng, shape):
    image = expected = rng.integers(0, 256, (*shape, 3), np.uint8)
    for count in SIZE:
        places = (np.arange(count) + 0.5) * len(expected) / count - 0.5
        weights = [np.interp(places, np.arange(len(row)), row) for row in np.eye(len(expected))]
        expected = np.einsum("ij,ikc->kjc", weights, expected)
    canvas.circles(SQUARE, 0.5)
    canvas.set_image(image)
    np.testing.assert_allclose(255 * rgb(window), expected, atol=1e-4 if shape == SIZE else 2.5)


def test_plots_of_fields(window, canvas):
    canvas.contour(np.array([[3], [7]]), normalize=True)
    ends = 255 * rgb(window)[[0, -1], 50]
    np.testing.assert_allclose(ends, [(13, 8, 135), (240, 249, 33)], atol=1e-4)
    wind = np.zeros((11, 11, 2))
    wind[5, 5], wind[1, 1] = (0, 2), (4, 0)
    canvas.vector_field(field_of(wind), scale=0.8, width=0.02, color=WHITE)
    x, y = rgb(window)[..., 0].nonzero()
    assert (x.mean(), y.min(), y.max()) == pytest.approx((74.5, 50, 89), abs=1)
    assert abs(x - 74.5)[y < 80].max() < 1 < 5 < abs(x - 74.5).max()


def test_a_particle_is_a_lit_sphere_of_its_true_size(window, scene):
    scene.ambient_light((0.1, 0.1, 0.1))
    scene.point_light((1e4, 0, 1e4), (0.8, 0.4, 0))
    scene.particles(np.zeros((1, 3)), 2, (1, 1, 0.5))
    image, depths = rgb(window, scene), window.get_depth_buffer_as_numpy()
    x, y = (X - W / 2) / ZOOM, (Y - H / 2) / ZOOM
    inside, outside = np.hypot(x, y) < 1.9, np.hypot(x, y) > 2.01
    z = np.sqrt(4 - x[inside] ** 2 - y[inside] ** 2)
    lambert = np.maximum((x[inside] + z) / 2 / np.sqrt(2), 0)[:, None]
    expected = (0.1 + lambert * (0.8, 0.4, 0)) * (1, 1, 0.5)
    np.testing.assert_allclose(image[inside], expected, atol=LEVEL)
    np.testing.assert_allclose(depths[inside], depth_at(EYE - z), rtol=1e-3)
    assert not image[outside].any() and not depths[outside].any()


@pytest.mark.parametrize("lights", [1, 3, 6])
@pytest.mark.parametrize(("side", "two_sided"), [(1, False), (-1, False), (-1, True)])
def test_a_mesh_is_lit_by_lamberts_law(window, scene, lights, side, two_sided):
    scene.ambient_light(BLACK)
    for _ in range(lights):
        scene.point_light((1, 2, 3 * side), np.ones(3) / lights)
    scene.mesh(10 * SQUARE, TWO_TRIANGLES, color=RED, two_sided=two_sided)
    cosines = 3 / np.sqrt(((X - W / 2) / ZOOM - 1) ** 2 + ((Y - H / 2) / ZOOM - 2) ** 2 + 9)
    expected = cosines * (side > 0 or two_sided)
    np.testing.assert_allclose(rgb(window, scene)[..., 0], expected, atol=LEVEL)


@pytest.mark.parametrize("mirror", [1, -1])
def test_an_instance_looks_like_the_mesh_moved_by_hand(window, scene, mirror):
    transforms = np.tile(np.eye(4), (3, 1, 1))
    transforms[1, :3] = (2 * mirror, 0.5, 0, 1), (0, 1, 0.3, -1), (0.7, 0.4, 3, 0.5)
    moved = SQUARE @ transforms[1, :3, :3].T + transforms[1, :3, 3]
    images = []
    for draw in (
        lambda: scene.mesh(moved, TWO_TRIANGLES[::mirror]),
        lambda: scene.mesh_instance(
            SQUARE, TWO_TRIANGLES, transforms=transforms, instance_offset=1, instance_count=1
        ),
    ):
        scene.ambient_light(BLACK)
        scene.point_light((1, 0, 6), WHITE)
        draw()
        images.append(rgb(window, scene))
    assert images[0].max() > 0.3
    np.testing.assert_allclose(*images, atol=LEVEL)


def test_offsets_and_counts_choose_a_part(window, scene):
    squares = np.concatenate([SQUARE + np.array([x, 0, 0]) for x in (-3, 0, 3)])
    indices = np.concatenate([TWO_TRIANGLES, TWO_TRIANGLES + 4, [-1, 99, 0]])
    scene.mesh(squares, indices, color=WHITE, vertex_offset=4, index_offset=6, index_count=7)
    assert_covers(rgb(window, scene), outside_box(105, 50, 10, 10))
    scene.mesh(squares[indices[:12]], color=WHITE, vertex_offset=6)
    assert_covers(rgb(window, scene), outside_box(75, 50, 10, 10))
    scene.lines(squares, 4, color=WHITE, vertex_offset=2, vertex_count=3)
    assert_covers(rgb(window, scene), outside_box(45, 60, 10, 2))
    radii = np.arange(12) / 10
    scene.particles(squares, 1, WHITE, per_vertex_radius=radii, index_offset=10, index_count=1)
    assert_covers(rgb(window, scene), np.hypot(X - 115, Y - 60) - 10)


def test_a_wireframe_has_only_edges(window, scene):
    scene.mesh(3.05 * SQUARE, TWO_TRIANGLES, color=WHITE, show_wireframe=True)
    assert rgb(window, scene)[:, 60, 0].nonzero()[0].tolist() == [44, 85, 105]


def test_a_line_that_passes_the_camera_is_cut_there(window, scene):
    scene.lines(np.array([(1, 0, 0), (1, 0, 50)]), 2, color=WHITE)
    assert_covers(rgb(window, scene), outside_box(105, 50, 20, 1))


def test_nearer_things_hide_farther_ones_and_opacity_blends(window, scene):
    window.get_canvas().set_image(np.full((1, 1), 0.2))
    scene.particles(np.zeros((1, 3)), 1, GREEN)
    scene.mesh(3 * SQUARE - (0, 0, 1), TWO_TRIANGLES, color=RED)
    scene.mesh(SQUARE / 4 + (0, 0, 2), TWO_TRIANGLES, per_vertex_color=[(0, 0, 1, 0.25)] * 4)
    window.get_canvas().circles(np.array([(0.5, 0.7)]), 0.02, WHITE)
    expected = [(0, 0.75, 0.25), GREEN, RED, WHITE, (0.2, 0.2, 0.2)]
    np.testing.assert_allclose(rgb(window, scene)[75, [50, 57, 63, 70, 90]], expected, atol=LEVEL)
    depths = ti.field(float, SIZE)
    window.get_depth_buffer(depths)
    assert [depths[75, y] for y in (50, 70, 90)] == pytest.approx([depth_at(3), depth_at(6), 0])


def test_an_orthogonal_camera_and_a_scene_of_its_own(window, camera):
    camera.projection_mode(ti.ui.ProjectionMode.Orthogonal)
    for setter, value in zip("left right top bottom".split(), (-3, 12, -5, 5)):
        getattr(camera, setter)(value)
    scene = ti.ui.Scene()
    scene.set_camera(camera)
    scene.ambient_light(WHITE)
    scene.particles(np.array([(1, 2, -7)]), 1.5, WHITE)
    assert_covers(rgb(window, scene), np.hypot(X - 40, Y - 70) - 15)


def test_the_cameras_matrices_act_on_rows(camera):
    clip = (2, 1, 1, 1) @ camera.get_view_matrix() @ camera.get_projection_matrix(2)
    np.testing.assert_allclose(clip[:3] / clip[3], (2 / 4 / 2, 1 / 4, depth_at(4)), rtol=1e-6)


def test_a_hidden_frame_ends_at_a_change_or_a_repeated_reading(monkeypatch, tmp_path):
    monkeypatch.setenv("TREADLE_GUI_FRAMES", "3")
    window = ti.ui.Window("test", SIZE, show_window=False)
    canvas = window.get_canvas()
    canvas.set_background_color(BLUE)
    canvas.circles(np.zeros((1, 2)), 0.5, RED)
    window.save_image(tmp_path / "frame.png")
    first = rgb(window)
    np.testing.assert_array_equal(ti.tools.imread(tmp_path / "frame.png", 3), 255 * first)
    assert first[0, 0].tolist() == [1, 0, 0] and (rgb(window) == BLUE).all() and window.running
    canvas.circles(np.zeros((0, 2)), 0.5)
    window.show()
    assert not window.running


def test_widgets_are_drawn_in_their_window_and_keep_their_values(window):
    gui, other = window.get_gui(), ti.ui.Window("other", 50, show_window=False)
    for _ in range(2):
        window.get_canvas().set_background_color(WHITE)
        with gui.sub_window("100%s", 0.4, 0, 0.6, 0.7) as panel:
            panel.text("%s %n", color=RED)
            other.get_gui().begin("", 0, 0, 1, 1)
            assert panel.slider_float("x", 0.1, 0, 1) == 0.1 and panel.slider_int("", 3, 0, 9) == 3
            assert panel.color_edit_3("c", ti.Vector([0.5, 0, 1])) == (0.5, 0, 1)
            assert panel.checkbox("b", True) and not panel.button("go")
        other.show()
        image = rgb(window)
    assert (image[:59] == 1).all() and (image[:, :29] == 1).all() and image[61:, 31:].mean() < 0.4
    assert (image[..., 0] - image[..., 1]).max() > 0.5
    assert (rgb(window) == 1).all()


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda w: w.get_canvas().circles(np.zeros((3, 4)), 1), ValueError, "centers"),
        (lambda w: w.get_canvas().circles(SQUARE, 1, 0xFF0000), ValueError, "color"),
        (lambda w: w.get_canvas().lines(SQUARE, 1, [0, 4]), IndexError, "vertex 4"),
        (lambda w: w.get_canvas().triangles(SQUARE, indices=[0.0] * 3), ValueError, "integers"),
        (lambda w: w.get_canvas().set_image(np.zeros((0, 3))), ValueError, "empty"),
        (lambda w: w.get_canvas().scene(None), TypeError, "Scene"),
        (lambda w: w.get_scene().mesh(SQUARE, [0, 1, -1]), IndexError, "vertex -1"),
        (lambda w: w.get_scene().mesh(SQUARE, normals=SQUARE[:2]), ValueError, "normals has 2"),
        (lambda w: w.get_scene().particles(SQUARE, 1, index_count=-1), ValueError, "negative"),
        (lambda w: w.get_scene().mesh_instance(SQUARE, transforms=np.eye(4)), ValueError, "4, 4"),
        (lambda w: w.get_depth_buffer(ti.field(float, (H, W))), ValueError, "shape"),
        (lambda w: w.get_event("Motion"), ValueError, "tag"),
        (lambda w: w.get_gui().end(), RuntimeError, "begin"),
        (lambda w: ti.ui.Window("huge", (10**6, 1)), ValueError, "at most"),
    ],
)
def test_faulty_arguments_are_refused_and_the_window_lives_on(window, call, error, words):
    with pytest.raises(error, match=words):
        call(window)
    assert not rgb(window).any()


def test_with_no_display_a_notebook_shows_each_frame_in_place(monkeypatch):
    monkeypatch.setattr("treadle._ui.window._open_screen", lambda *_: None)
    with notebook() as (shell, outputs):
        window = ti.ui.Window("test", (4, 3))
        for color in RED, BLUE:
            window.get_canvas().circles(np.zeros((1, 2)), 9, color)
            window.show()
        last = shell.display_formatter.format(window)[0]
    assert [is_update for is_update, _ in outputs] == [False, True]
    assert (as_pixels(outputs[0][1]) == (255, 0, 0)).all()
    assert (as_pixels(outputs[1][1]) == (0, 0, 255)).all() and (
        as_pixels(last) == (0, 0, 255)
    ).all()


def test_with_no_display_a_program_runs_for_the_stated_frames(tmp_path):
    body = """
        window, frames = ti.ui.Window("test", (8, 8)), 0
        while window.running and not window.get_event():
            window.show()
            frames += 1
        print(frames, "imgui_bundle" in sys.modules)
    """
    command = write_script(tmp_path, body)
    assert last_line_of(command, DISPLAY="", TREADLE_GUI_FRAMES="3") == "3 False"
