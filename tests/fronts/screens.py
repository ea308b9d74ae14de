"""Where the tests of pictures show them: an X display of their own, and a notebook's shell."""

import base64
import contextlib
import io
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image


@contextlib.contextmanager
def x_display():
    """Use it from another process, because Xlib ends a process whose server goes away."""
    if not shutil.which("Xvfb"):
        pytest.skip("there is no Xvfb")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "800x600x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f":{server.stdout.readline().strip()}"
        finally:
            server.terminate()


@contextlib.contextmanager
def notebook():
    """Gives IPython's shell, and a list of what it displays and whether each is an update."""
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    outputs = []
    config = Config(HistoryManager={"enabled": False})
    shell = InteractiveShell.instance(config=config, user_ns={})
    shell.display_pub.publish = lambda data, update=False, **_: outputs.append((update, data))
    try:
        yield shell, outputs
    finally:
        shell.cleanup()
        InteractiveShell.clear_instance()


def as_pixels(output):
    """The bytes of an output's picture, indexed [x, y, channel] with y upwards."""
    png = output["image/png"]
    with Image.open(io.BytesIO(base64.b64decode(png) if isinstance(png, str) else png)) as image:
        return np.rot90(np.array(image.convert("RGB")), -1)
