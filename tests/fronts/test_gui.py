"""ti.GUI and ti.tools, with no display and, where there is Xvfb, in a window."""

import numpy as np
import pytest
from PIL import Image
from screens import as_pixels, notebook, x_display
from support import last_line_of, write_script

import treadle as ti

pytestmark = pytest.mark.cpu_only

RED, GREEN, BLUE = 0xFF0000, 0x00FF00, 0x0000FF


@pytest.fixture
def gui():
    return ti.GUI("test", (200, 100), show_gui=False)


def color_at(gui, x, y):
    return ti.rgb_to_hex(gui.get_image()[x, y])


def area_and_centre(gui):
    ink = gui.get_image()[..., :3].max(axis=2)
    return ink.sum(), *((np.indices(ink.shape) + 0.5) * ink).sum(axis=(1, 2)) / ink.sum()


@pytest.mark.parametrize(
    ("draw", "area", "centre"),
    [
        (lambda g: g.circle((0.25, 0.75), radius=10), 314, (50, 75)),
        (lambda g: g.circles(np.tile((0.25, 0.75), (600, 1)), radius=4), 50, (50, 75)),
        (lambda g: g.line((0.1, 0.2), (0.6, 0.2), radius=5), 1000, (70, 20)),
        (lambda g: g.triangle((0, 0), (0.6, 0), (0, 0.9)), 5400, (40, 30)),
        (lambda g: g.rect((0.1, 0.8), (0.5, 0.2), radius=2), 1000, (60, 50)),
    ],
)
def test_shapes_have_their_size_and_place(gui, draw, area, centre):
    draw(gui)
    got_area, *got_centre = area_and_centre(gui)
    assert got_area == pytest.approx(area, rel=0.1)
    assert got_centre == pytest.approx(centre, abs=0.7)


@pytest.mark.parametrize("copies", [1, 300])
def test_later_circles_cover_earlier_ones_and_wild_ones_are_left_out(gui, copies):
    pos = [(0.5, 0.5), (0.5, 0.5), (0, 0), (np.nan, 0.5), (1e30, 0.2), (-3, 0.5)] * copies
    gui.circles(pos, 3, palette=[RED, GREEN, BLUE], palette_indices=[0, 1, 2, 0, 0, 0] * copies)
    assert (color_at(gui, 100, 50), color_at(gui, 0, 0)) == (GREEN, BLUE)
    red = gui.get_image()[..., 0]
    red[96:104, 46:54] = 0  # It shows through the smooth edge of the green circle.
    assert not red.any()


def test_an_arrow_has_barbs_at_its_tip_and_text_hangs_from_its_position(gui):
    gui.arrows(np.array([[0.1, 0.5]]), np.array([[0.8, 0]]))
    x, y = gui.get_image()[..., 0].nonzero()
    assert x[abs(y - 50) > 3].min() > 150 and y.min() < 42 and y.max() > 57
    gui.clear()
    gui.text("Hello", (0.5, 0.5), font_size=20)
    x, y = gui.get_image()[..., 0].nonzero()
    assert 100 <= x.min() < x.max() < 150 and 30 < y.min() < y.max() < 50


def test_show_saves_the_frame_upright_and_then_clears(tmp_path):
    gui = ti.GUI(res=(4, 2), background_color=BLUE, show_gui=False)
    pixels = ti.field(ti.f32, (4, 2))
    pixels[3, 0], pixels[0, 0], pixels[1, 0] = 7, 0.5, np.nan
    gui.set_image(pixels)
    gui.show(tmp_path / "frame.png")
    with Image.open(tmp_path / "frame.png") as image:
        assert np.array(image)[..., 0].tolist() == [[0, 0, 0, 0], [128, 0, 0, 255]]
    assert (gui.frame, color_at(gui, 3, 0)) == (1, BLUE)


@pytest.mark.parametrize(
    ("pixel", "color"),
    [(np.uint16(0x8000), 0x808080), ((1.0, 0.2), 0xFF3300), (np.uint8([1, 2, 3, 4]), 0x010203)],
)
def test_kinds_of_image(gui, pixel, color):
    gui.set_image(np.broadcast_to(pixel, (200, 100, *np.shape(pixel))))
    gui.circle((1, 1))
    assert color_at(gui, 5, 5) == color


@pytest.mark.parametrize(
    "draw",
    [
        lambda g: g.set_image(np.zeros((100, 200))),
        lambda g: g.set_image(np.zeros((200, 100), np.int32)),
        lambda g: g.set_image(np.zeros((200, 100, 5))),
        lambda g: g.circles(np.zeros((4, 3))),
        lambda g: g.circles(np.zeros((4, 2)), radius=np.ones(3)),
        lambda g: g.circles(np.zeros((4, 2)), palette=[RED]),
        lambda g: g.lines(np.zeros((4, 2)), np.zeros((3, 2))),
    ],
)
def test_faulty_arguments_are_refused(gui, draw):
    with pytest.raises(ValueError):
        draw(gui)


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_a_file_gives_back_what_was_written(tmp_path, rng, channels):
    image, path = rng.integers(0, 256, (5, 3, channels), np.uint8), tmp_path / "image.png"
    ti.tools.imwrite(image / 255, path)
    np.testing.assert_array_equal(ti.tools.imread(path), image)
    assert ti.tools.imread(path, channels=3).shape == (5, 3, 3)
    np.testing.assert_array_equal(ti.tools.imresize(image, 10, 6)[::2, 1::2], image)


def test_with_no_display_a_program_runs_for_the_stated_frames(monkeypatch, capsys):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setenv("TREADLE_GUI_FRAMES", "3")
    gui = ti.GUI(res=8)
    assert gui.slider("size", 2, 9).value == 2
    while gui.running:
        gui.show()
    assert gui.frame == 3 and gui.get_event(gui.EXIT) and "no window" in capsys.readouterr().err
    with pytest.raises(RuntimeError, match="closed"):
        for _ in range(10):
            gui.show()


def test_pillow_is_needed_only_on_use(tmp_path):
    body = """
        assert "PIL" not in sys.modules and "tkinter" not in sys.modules
        sys.modules["PIL"] = None
        try:
            ti.GUI()
        except ImportError as error:
            print(error)
    """
    assert "treadle[gui]" in last_line_of(write_script(tmp_path, body))


# In a process of its own, because Xlib ends a process whose server goes away.
IN_A_WINDOW = """
    gui = ti.GUI("test", (200, 100))
    size, okay = gui.slider("size", 1, 50), gui.button("OK")
    size.value = 10
    gui.circle((0.25, 0.75), 0xFF8000, 5)
    gui.show()
    root = gui._window._root
    picture, panel = root.winfo_children()
    scale, button = panel.winfo_children()
    assert root.tk.call(picture["image"], "get", 50, 25) == (255, 128, 0) and scale.get() == 10

    root.focus_force()
    gui.show()
    root.event_generate("<KeyPress-Shift_L>")
    root.event_generate("<KeyPress-space>")
    root.event_generate("<KeyRelease-space>")
    picture.event_generate("<ButtonPress-1>", x=50, y=25)
    scale.set(20)
    button.invoke()
    gui.show()
    assert gui.is_pressed(gui.LMB) and gui.is_pressed(gui.SHIFT) and not gui.is_pressed(gui.SPACE)
    assert gui.get_cursor_pos() == (0.25, 0.75) and size.value == 20
    assert [e.key for e in gui.get_events(gui.PRESS)] == ["Shift_L", gui.SPACE, gui.LMB, okay]
    root.after(20, button.invoke)
    assert not gui.has_key_event() and gui.get_key_event().key == okay

    root.eval(root.protocol("WM_DELETE_WINDOW"))
    print(gui.running)
"""


@pytest.mark.slow
def test_a_window_shows_the_frame_and_reports_events(tmp_path):
    pytest.importorskip("tkinter")
    with x_display() as display:
        assert last_line_of(write_script(tmp_path, IN_A_WINDOW), DISPLAY=display) == "False"


def test_a_shape_with_a_distant_corner_is_drawn():
    def picture(reach):
        gui = ti.GUI("far", 64, show_gui=False)
        gui.line((0.5, 0.75), (-reach, 0.75), radius=3)
        gui.triangle((0.25, 0.5), (reach, 0.5), (0.25, -reach))
        gui.line((reach, reach), (reach, -reach))
        return gui.get_image()

    near = picture(4)
    assert near[5, 48, 0] == near[60, 5, 0] == 1 and near[5, 5, 0] == 0
    assert np.array_equal(picture(1e6), near) and np.array_equal(picture(1e30), near)


def distances_to_segment(res, a, b):
    """From the centre of each pixel, in pixels."""
    a, b = np.multiply(a, res), np.multiply(b, res)
    offsets = np.stack(np.indices(res), axis=-1) + 0.5 - a
    share = np.clip(offsets @ (b - a) / max((b - a) @ (b - a), 1e-30), 0, 1)
    return np.linalg.norm(offsets - share[..., None] * (b - a), axis=-1)


def test_random_discs_and_lines_cover_the_pixels_within_their_radius(rng):
    gui = ti.GUI(res=(37, 23), show_gui=False)
    for trial in range(300):
        (a, b), radius = rng.uniform(-0.5, 1.5, (2, 2)), rng.uniform(1.25, 9)
        if trial % 5 < 2:  # Along an axis, or almost.
            b[trial % 5] = a[trial % 5] + rng.choice([0, 1e-9, 1e-5])
        if trial % 3:
            gui.line(a, b, radius)
        else:
            gui.circle(b := a, radius=radius)
        ink, distances = gui.get_image()[..., 0], distances_to_segment(gui.res, a, b)
        assert (ink[distances < radius - 1.1] == 1).all() and not ink[
            distances > radius + 0.3
        ].any()
        gui.show()


def test_triangles_that_share_edges_leave_no_gap(gui, rng):
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    for hub in [(0.5025, 0.505), *rng.random((20, 2))]:
        gui.triangles(corners, np.roll(corners, 1, axis=0), np.tile(hub, (4, 1)))
        assert gui.get_image().min() == 1
        gui.clear()


def test_text_is_cut_at_every_edge_and_has_lines():
    large, small = (ti.GUI(res=res, show_gui=False) for res in (120, 20))
    large.text("WWWWW\nWWWWW", (40 / 120, 80 / 120), font_size=20)
    small.text("WWWWW\nWWWWW", (-10 / 20, 30 / 20), font_size=20)
    small.text("lost", (np.nan, 1e30))
    assert small.get_image()[:, :10, 0].any() and small.get_image()[:, 10:, 0].any()
    assert np.array_equal(small.get_image(), large.get_image()[50:70, 50:70])


@pytest.mark.parametrize("layout", [ti.Layout.SOA, ti.Layout.AOS])
@pytest.mark.parametrize("dtype", [ti.f16, ti.f32, ti.f64])
def test_img_is_the_last_image_given(rng, layout, dtype):
    levels = rng.integers(0, 256, (19, 7, 3))
    pixels = ti.Vector.field(3, dtype, (19, 7), offset=(-3, 2), layout=layout)
    pixels.from_numpy(levels / 255)
    plain, fast = (ti.GUI(res=(19, 7), show_gui=False, fast_gui=each) for each in (False, True))
    for gui in plain, fast:
        gui.set_image(pixels)
        gui.show()
    np.testing.assert_allclose(255 * plain.img[..., :3], levels, atol=1e-4)
    assert fast.img.tolist() == np.rot90(levels @ (1 << 16, 1 << 8, 1)).ravel().tolist()


def test_fields_of_points_and_arrows_lie_on_a_grid(gui):
    radii, directions = np.zeros((4, 2)), np.full((4, 2, 2), np.nan)
    radii[3, 0], directions[0, 1] = 5, (0.2, 0)
    gui.point_field(radii)
    assert area_and_centre(gui) == pytest.approx((25 * np.pi, 175, 25), rel=0.02)
    gui.clear()
    gui.arrow_field(directions, tip_scale=0)
    assert area_and_centre(gui)[1:] == pytest.approx((45, 75), abs=0.5)


def test_vector_field_scales_by_the_longest_vector(gui):
    wind = ti.Vector.field(2, float, (7, 9))
    wind[5, 5], wind[1, 1], wind[2, 2] = (3, 0), (0, 6), (np.inf, 0)
    gui.vector_field(wind)
    x, y = gui.get_image()[5:, 5:, 0].nonzero()
    x = x[(x > 140 - 5) & (y > 50 - 5)] + 5
    assert (x.min(), x.max()) == pytest.approx((200 * 5 / 7, 200 * (5 / 7 + 0.05)), abs=1.5)


def test_contour_interpolates_and_maps_to_colours():
    gui, values = ti.GUI(res=(5, 2), show_gui=False), np.array([[2.0, 2.0], [6.0, 6.0]])
    gui.contour(values, normalize=True)
    plasma = [(13, 8, 135), (126, 3, 168), (204, 71, 120), (248, 149, 64), (240, 249, 33)]
    np.testing.assert_allclose(255 * gui.get_image()[:, 1, :3], plasma, atol=2.5)
    gui.contour(values)
    assert color_at(gui, 0, 0) == 0xF0F921


def test_waiting_for_a_key_needs_a_window(gui):
    with pytest.raises(RuntimeError, match="no window"):
        gui.get_key_event()


def test_a_notebook_shows_frames_in_place_and_imshow_at_once(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    with notebook() as (shell, outputs):
        gui = ti.GUI(res=(3, 2))
        for color in RED, BLUE:
            gui.clear(color)
            gui.show()
        ti.tools.imshow(np.eye(4, 3))
        last = shell.display_formatter.format(gui)[0]
    assert [is_update for is_update, _ in outputs] == [False, True, False]
    red, blue, shown = (as_pixels(data) for _, data in outputs)
    assert (red == (255, 0, 0)).all() and (blue == (0, 0, 255)).all()
    assert (as_pixels(last) == blue).all() and (shown[..., 0] == 255 * np.eye(4, 3)).all()


@pytest.mark.parametrize("make", [ti.field, ti.ndarray])
def test_a_notebook_shows_a_field_of_two_axes(make):
    shown = pytest.importorskip("IPython.core.formatters").DisplayFormatter().format
    levels, numbers, colors = make(float, (2, 1)), make(int, (3, 1)), make(ti.math.vec3, (1, 2))
    levels[1, 0], numbers[0, 0], numbers[2, 0], colors[0, 1] = 0.2, -10, 40, (1, 0, 0)
    assert as_pixels(shown(levels)[0])[:, 0, 0].tolist() == [0, 51]
    assert as_pixels(shown(numbers)[0])[:, 0, 0].tolist() == [0, 51, 255]
    assert as_pixels(shown(colors)[0]).tolist() == [[[0, 0, 0], [255, 0, 0]]]
    for other in make(float, 4), make(ti.math.mat2, (2, 2)), ti.field(float):
        assert list(shown(other)[0]) == ["text/plain"]
