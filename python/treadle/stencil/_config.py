"""The options of create_kernel. They have slots, so a misspelt one is an error."""

import copy
import enum
from dataclasses import dataclass, field
from typing import Any

import numpy as np


class Target(enum.Enum):
    """Where a kernel runs. The value of a fixed instruction set is its name in TREADLE_ISA."""

    CurrentCPU = GenericCPU = CPU = "cpu"
    X86_SSE = "sse3"
    X86_AVX = "avx2"
    X86_AVX512 = "avx512"
    ARM_NEON = "neon"
    CUDA = CurrentGPU = GPU = "cuda"

    def is_gpu(self) -> bool:
        return self is Target.CUDA

    def is_cpu(self) -> bool:
        return not self.is_gpu()

    def is_vector_cpu(self) -> bool:
        """Whether it names an instruction set."""
        return self not in (Target.CurrentCPU, Target.CUDA)


class Automatic(enum.Enum):
    AUTO = enum.auto()


AUTO = Automatic.AUTO
make_slice = np.s_


@dataclass(slots=True, kw_only=True)
class OpenMpOptions:
    enable: bool | None = None
    num_threads: int | None = None
    # These have no effect.
    collapse: int | None = None
    schedule: str | None = None


@dataclass(slots=True, kw_only=True)
class VectorizationOptions:
    """These have no effect: the compiler finds out each of them from the arrays of a call."""

    enable: bool | None = None
    lanes: int | None = None
    use_nontemporal_stores: Any = None
    assume_aligned: bool | None = None
    assume_inner_stride_one: bool | None = None


@dataclass(slots=True, kw_only=True)
class CpuOptions:
    openmp: OpenMpOptions = field(default_factory=OpenMpOptions)
    vectorize: VectorizationOptions = field(default_factory=VectorizationOptions)
    # These have no effect.
    loop_blocking: Any = None
    use_cacheline_zeroing: bool | None = None


@dataclass(slots=True, kw_only=True)
class GpuOptions:
    default_block_size: tuple[int, int, int] | None = None
    warp_size: int | None = None
    # These have no effect.
    assume_warp_aligned_block_size: bool | None = None
    indexing_scheme: str | None = None
    use_cub_reductions: bool | None = None
    generate_launch_bounds: bool | None = None


@dataclass(slots=True, kw_only=True)
class CreateKernelConfig:
    """docs/stencil.md describes each option. None leaves it at its default."""

    target: Target | None = None
    function_name: str | None = None
    ghost_layers: Any = None
    iteration_slice: Any = None
    default_dtype: Any = None
    index_dtype: Any = None
    allow_double_writes: bool | None = None
    skip_independence_check: bool | None = None
    cpu: CpuOptions = field(default_factory=CpuOptions)
    gpu: GpuOptions = field(default_factory=GpuOptions)

    def copy(self) -> "CreateKernelConfig":
        return copy.deepcopy(self)
