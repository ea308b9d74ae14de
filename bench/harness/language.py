"""Chooses what `import treadle as ti` means in this process."""

import importlib
import sys
from typing import Any


def start(name: str, **options: Any) -> None:
    """Import and initialise "treadle" or "taichi" for the CPU, under treadle's name."""
    ti = sys.modules["treadle"] = importlib.import_module(name)
    ti.init(arch=ti.cpu, **options)
