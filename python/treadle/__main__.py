"""The treadle command."""

import importlib
import os
import sys
from types import ModuleType

from . import _core


def run_script(words: list[str]) -> int:
    """Does what `python SCRIPT ARGS` does, with `taichi` meaning treadle."""
    path = os.path.abspath(words[0])
    try:
        with open(path, "rb") as file:
            text = file.read()
    except OSError as error:
        print(f"treadle: cannot read {words[0]}: {error.strerror}", file=sys.stderr)
        return 2
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    importlib.import_module("treadle.as_taichi")
    # Unlike runpy's, this module stays `__main__` for the threads and handlers that outlive it.
    script = sys.modules["__main__"] = ModuleType("__main__")
    script.__file__, sys.argv = path, words
    try:
        exec(compile(text, path, "exec", dont_inherit=True), vars(script))
    except Exception as error:
        frames = error.__traceback__ and error.__traceback__.tb_next  # The script's own.
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        return 1
    return 0


def main() -> int:
    words = sys.argv[1:]
    if len(words) > 1 and words[0] == "run" and not words[1].startswith("-"):
        return run_script(words[1:])
    return _core.command(*map(os.fsencode, words))


if __name__ == "__main__":
    sys.exit(main())
