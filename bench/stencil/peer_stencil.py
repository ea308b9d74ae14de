"""treadle.stencil as a contender, with its default options."""

import functools
from typing import Any

import treadle.stencil as ps
from bench.stencil import symbolic


def configs() -> dict[str, Any]:
    return {"default": ps.CreateKernelConfig()}


variants = functools.partial(symbolic.variants_of, ps, configs())
