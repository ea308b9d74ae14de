"""pystencils as a contender: vectorised for each of the two widest instruction sets."""

import functools
from typing import Any

import pystencils as ps

from bench.stencil import symbolic


def vectorised(target: Any, threaded: bool) -> Any:
    compiler = ps.jit.cpu.CompilerInfo.get_default(target=ps.Target.CurrentCPU)
    config = ps.CreateKernelConfig(target=target, jit=ps.jit.CpuJit(compiler))
    config.cpu.vectorize.enable = config.cpu.vectorize.assume_inner_stride_one = True
    config.cpu.openmp.enable = threaded
    return config


def configs() -> dict[str, Any]:
    targets = [t for t in ps.Target.available_vector_cpu_targets() if "FP16" not in str(t.name)]
    widest = targets[::-1][:2]
    threaded = {f"OpenMP {target.name}": vectorised(target, True) for target in widest}
    return threaded | {"serial": vectorised(widest[0], False)}


variants = functools.partial(symbolic.variants_of, ps, configs())
