"""Makes pystencils, and so lbmpy, compile with treadle. See docs/pystencils.md."""

import re
import sys

__all__ = ["VERSIONS", "install", "uninstall"]

# The hooks use the inside of pystencils' code generator, which changes between minor releases.
VERSIONS = ("2.0", "2.1")


def install() -> None:
    """Kernels that pystencils creates from now on are compiled by treadle."""
    import pystencils

    version = pystencils.__version__
    release = re.fullmatch(r"(\d+\.\d+)(\.\d+)*(\.post\d+)?", version)
    if not release or release[1] not in VERSIONS:
        raise ImportError(
            f"treadle.pystencils works with the releases {' and '.join(VERSIONS)} of pystencils, "
            f"but {version} is installed"
        )
    from . import _hooks

    _hooks.attach()


def uninstall() -> None:
    """Kernels that pystencils creates from now on are compiled by its own compiler again."""
    if hooks := sys.modules.get(f"{__name__}._hooks"):
        hooks.detach()
