"""The error for a library of the extra `ui` that is not installed."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def needs_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ImportError(f"ti.ui needs {error.name}: pip install 'treadle[ui]'") from None
