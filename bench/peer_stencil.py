"""treadle.stencil as a contender, with its default options."""

import functools
from typing import Any

import symbolic

import treadle.stencil as ps


def configs() -> dict[str, Any]:
    return {"default": ps.CreateKernelConfig()}


variants = functools.partial(symbolic.variants_of, ps, configs())
