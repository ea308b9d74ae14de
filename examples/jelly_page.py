"""Makes a web page on which jelly.py runs live, with WebGPU.

python examples/jelly_page.py site
python -m http.server --bind 127.0.0.1 --directory site
"""

import argparse
import shutil
from pathlib import Path

from jelly import Simulation

import treadle as ti


def make_page(folder, size=128):
    jelly = Simulation(size)
    particles = ("state", "velocity", "gradient", "deformation")
    fields = {name: getattr(jelly, name) for name in particles}
    ti.export_webgpu(folder / "jelly.js", {"step": jelly.step}, fields)
    shutil.copy(Path(__file__).with_suffix(".html"), folder / "index.html")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Jelly in a browser")
    parser.add_argument("folder", type=Path)
    make_page(parser.parse_args().folder)
