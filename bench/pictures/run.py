"""Times frames of ti.GUI and ti.ui under treadle and Taichi, with no display and in a window.

xvfb-run -s "-screen 0 1280x1024x24" python -m bench.pictures.run [--publish]
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bench.harness import language

LIBRARIES = "taichi", "treadle"
PARTS = {"gui": "ON_GUI", "ui": "ON_WINDOW"}
WARM_UPS, ROUNDS, FRAMES = 2, 3, 4

# The pictures are compared as means over squares of this side, since edges are smoothed otherwise.
BLOCK, MOST_DIFFERENCE = 32, 0.03


def seconds_a_frame(draw: Callable[[], Any], end: Callable[[], Any], clock: Any) -> float:
    """Several frames are timed together, since a driver may finish one during the next."""

    def run(count: int) -> float:
        start = clock()
        for _ in range(count):
            draw()
            end()
        return float(clock() - start) / count

    run(WARM_UPS)
    return min(run(FRAMES) for _ in range(ROUNDS))


def coarse(image: Any) -> Any:
    width, height = image.shape[:2]
    blocks = image[..., :3].reshape(width // BLOCK, BLOCK, height // BLOCK, BLOCK, 3)
    return blocks.mean(axis=(1, 3)).tolist()


def work(library: str, part: str, is_shown: bool, clock: Any) -> dict[str, Any]:
    """For each frame, its time and, from ti.ui with no display, its picture."""
    language.start(library)
    ti, frames = sys.modules["treadle"], importlib.import_module("bench.pictures.frames")
    if part == "gui":
        target = ti.GUI("bench", frames.GUI_SIZE, show_gui=is_shown)
        target.fps_limit, end = None, target.show
    else:
        target = ti.ui.Window("bench", frames.WINDOW_SIZE, show_window=is_shown, fps_limit=10**6)
        end = target.show if is_shown else target.get_image_buffer_as_numpy
    results = {}
    for name, prepare in getattr(frames, PARTS[part]).items():
        draw = prepare(target)
        seconds = seconds_a_frame(draw, end, clock)
        draw()
        image = end()
        results[name] = seconds, None if image is None else coarse(image)
    return results


def in_new_process(library: str, part: str, is_shown: bool, cpu_time: bool) -> Any:
    """It runs in a folder of its own, since Taichi's windows leave a file where they run."""
    with tempfile.TemporaryDirectory() as folder:
        results, root = Path(folder, "results.json"), Path(__file__).parents[2]
        job = json.dumps([library, part, is_shown, str(results)])
        command = [sys.executable, "-m", __spec__.name, "--job", job, *["--cpu-time"] * cpu_time]
        environment = os.environ | {"TI_SKIP_VERSION_CHECK": "ON", "PYTHONPATH": str(root)}
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=environment, cwd=folder)
        return json.loads(results.read_text())


def table(part: str, cpu_time: bool) -> str:
    rows: dict[str, list[str]] = {}
    for is_shown in False, True:
        peer, own = (in_new_process(each, part, is_shown, cpu_time) for each in LIBRARIES)
        for name, (seconds, picture) in own.items():
            peer_seconds, peer_picture = peer[name]
            if picture and np.abs(np.subtract(picture, peer_picture)).mean() > MOST_DIFFERENCE:
                raise SystemExit(f"{name}: the picture is not Taichi's")
            times = f"{1e3 * peer_seconds:.2f}", f"{1e3 * seconds:.2f}"
            rows.setdefault(name, [name]).extend([*times, f"{peer_seconds / seconds:.1f}x"])
    heading = (
        "| Frame | No display: Taichi, ms | treadle | Ratio | Window: Taichi | treadle | Ratio |"
    )
    lines = [heading, "|---|" + "---:|" * 6, *(f"| {' | '.join(row)} |" for row in rows.values())]
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy")
    parser.add_argument("--publish", action="store_true", help="write the tables into the manual")
    parser.add_argument("--job", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        library, part, is_shown, path = options.job
        clock = time.process_time if options.cpu_time else time.perf_counter
        Path(path).write_text(json.dumps(work(library, part, is_shown, clock)))
        return
    if "DISPLAY" not in os.environ:
        parser.error("the windows need a display; run this under xvfb-run")
    tables = {part: table(part, options.cpu_time) for part in options.parts}
    print(*tables.values(), sep="\n")
    if options.publish:
        from bench.harness import machine, pages  # They import treadle, which a job may not.

        for part, text in tables.items():
            page = "pictures.md" if part == "gui" else "ui.md"
            pages.fill(page, {"frames": f"{machine.describe()}\n\n{text}"})


if __name__ == "__main__":
    main()
