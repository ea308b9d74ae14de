from typing import Any

version: str
max_source_bytes: int

class CompileError(Exception): ...

class Kernel:
    __name__: str
    def __init__(self, function: object) -> None: ...
    def __call__(self, *args: Any, **keywords: Any) -> Any: ...
    def inspect(self, *args: Any, stage: str = "ir", **keywords: Any) -> str: ...
    def explain(self, *args: Any, **keywords: Any) -> str: ...
    def _show(self, stage: str | None, /, *args: Any, **keywords: Any) -> str: ...

def configure(
    default_float: int,
    default_int: int,
    bounds: int,
    threads: int,
    fast_math: bool,
    disk_cache: bool,
    interpret: bool,
    arch: int,
    /,
) -> None: ...
def command(*words: bytes) -> int: ...
