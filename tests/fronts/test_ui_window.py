"""ti.ui in a window under Xvfb, with keys and a mouse that xdotool works."""

import shutil

import pytest
from screens import x_display
from support import last_line_of, write_script

pytest.importorskip("wgpu")

pytestmark = [
    pytest.mark.cpu_only,
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("xdotool"), reason="there is no xdotool"),
]

OPENING = """
    import subprocess, time
    from PIL import ImageGrab

    window = ti.ui.Window("treadle test", (400, 200), pos=(100, 50))
    canvas, gui, draw = window.get_canvas(), window.get_gui(), lambda: None

    def until(condition):
        deadline = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            draw()
            window.show()

    def do(words):
        subprocess.run(["xdotool", *words.split()], check=True)

    def point_at(x, y):
        do(f"mousemove {100 + x} {50 + y}")
        until(lambda: np.allclose(window.get_cursor_pos(), (x / 400, 1 - y / 200)))

    def on_screen(x, y):
        return ImageGrab.grab().getpixel((100 + x, 50 + y))

    window.show()
    do("search --name treadle windowfocus --sync")
"""

PICTURE_AND_EVENTS = """
    draw = lambda: canvas.circles(np.array([(0.25, 0.75)]), 0.1, (1, 0.2, 0))
    until(lambda: on_screen(100, 50) == (255, 51, 0) and on_screen(100, 150) == (0, 0, 0))

    point_at(100, 50)
    do("keydown Shift_L key w key Left key space keyup Shift_L click 2 mousedown 3 keydown Escape")
    until(lambda: window.is_pressed("x", ti.ui.ESCAPE))
    assert window.is_pressed(ti.ui.RMB) and not window.is_pressed("w", ti.ui.SHIFT, ti.ui.LMB)
    assert window.get_event(ti.ui.RELEASE) and window.event.key == "w"
    pressed = [ti.ui.SHIFT, "w", ti.ui.LEFT, ti.ui.SPACE, ti.ui.MMB, ti.ui.RMB, ti.ui.ESCAPE]
    assert [event.key for event in window.get_events(ti.ui.PRESS)] == pressed
    assert len(window.get_events()) == 4 and not window.get_event()

    camera = ti.ui.Camera()
    draw = lambda: camera.track_user_inputs(window, hold_key=ti.ui.RMB)
    do("keydown w")
    until(lambda: camera.curr_position.z > 1)
    do("keyup w")
    until(lambda: not window.is_pressed("w"))
    point_at(110, 45)
    draw()
    front = camera.curr_lookat - camera.curr_position
    assert camera.curr_position.x == 0 and front.x < 0 < front.y  # To the right, and upwards.

    draw = lambda: canvas.set_image(np.full((2, 2), 0.2))
    do("search --name treadle windowsize 300 260")
    until(lambda: window.get_window_shape() == (300, 260) and on_screen(290, 250) == (51, 51, 51))
    draw()
    assert window.get_image_buffer_as_numpy().shape == (300, 260, 4)
    window.destroy()
    print(window.running)
"""

WIDGETS = """
    clicks, is_on, level = 0, False, 0.0

    def draw():
        global clicks, is_on, level
        with gui.sub_window("Panel", 0, 0, 1, 1):
            clicks += gui.button("A wide button")
            is_on = gui.checkbox("Check", is_on)
            level = gui.slider_float("Level", level, 0, 100)

    point_at(30, 36)
    do("click 1")
    until(lambda: clicks)
    point_at(15, 60)
    do("click 1")
    until(lambda: is_on)
    point_at(60, 83)
    do("mousedown 1")
    until(lambda: level > 0)
    point_at(390, 83)
    until(lambda: level == 100)
    do("mouseup 1")
    point_at(100, 83)
    do("keydown Control_L click 1 keyup Control_L")
    until(lambda: gui._overlay._io.want_text_input)
    do("key 4 key 2 key Return")
    until(lambda: level == 42)
    print(clicks, is_on)
"""


@pytest.mark.parametrize(
    ("body", "expected"), [(PICTURE_AND_EVENTS, "False"), (WIDGETS, "1 True")], ids=["keys", "gui"]
)
def test_a_user_works_the_window(tmp_path, body, expected):
    with x_display() as display:
        assert last_line_of(write_script(tmp_path, OPENING + body), DISPLAY=display) == expected
