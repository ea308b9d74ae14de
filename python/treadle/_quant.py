"""`ti.types.quant`. A quantised type can be named, but nothing can be stored in one."""

from typing import Any


class Quantised:
    def __init__(self, *args: Any, **options: Any) -> None:
        pass


int = fixed = float = Quantised
