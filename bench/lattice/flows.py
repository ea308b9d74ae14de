"""Flows as lbmpy's tutorials set them up, with the options that make its own code fastest."""

from collections.abc import Callable
from typing import Any

import pystencils as ps
from lbmpy import LBMConfig, LBStencil, Method, Stencil
from lbmpy.boundaries import NoSlip
from lbmpy.scenarios import create_channel, create_lid_driven_cavity

Shape = tuple[int, ...]

SHAPES: dict[int, dict[str, tuple[int, ...]]] = {
    2: {"small": (48, 32), "cache": (300, 200), "memory": (1500, 1000)},
    3: {"small": (24, 16, 16), "cache": (64, 32, 32), "memory": (128, 80, 64)},
}


def options() -> Any:
    config = ps.CreateKernelConfig(target=ps.Target.auto_cpu())
    config.cpu.vectorize.enable = config.cpu.vectorize.assume_inner_stride_one = True
    config.cpu.openmp.enable = True
    return config


def cavity(shape: Shape, method: Any, config: Any) -> Any:
    """Walls on all sides, one of which moves."""
    return create_lid_driven_cavity(shape, lid_velocity=0.05, lbm_config=method, config=config)


def channel(shape: Shape, method: Any, config: Any) -> Any:
    """A pressure drop drives the fluid past a cylinder or a sphere."""

    def obstacle(*position: Any) -> Any:
        squares = sum((x - n / 2) ** 2 for x, n in zip(position, shape, strict=True))
        return squares < (min(shape) / 5) ** 2

    flow = create_channel(
        shape, pressure_difference=1e-3, duct=True, lbm_config=method, config=config
    )
    flow.boundary_handling.set_boundary(NoSlip("obstacle"), mask_callback=obstacle)
    return flow


FLOWS: dict[str, tuple[Callable[..., Any], Any, Any]] = {
    "Cavity, D2Q9, SRT": (cavity, Stencil.D2Q9, Method.SRT),
    "Channel, D2Q9, cumulants": (channel, Stencil.D2Q9, Method.CUMULANT),
    "Channel, D3Q19, TRT": (channel, Stencil.D3Q19, Method.TRT),
    "Cavity, D3Q27, cumulants": (cavity, Stencil.D3Q27, Method.CUMULANT),
}


def create(name: str, size: str) -> Any:
    geometry, velocities, collision = FLOWS[name]
    stencil = LBStencil(velocities)
    method = LBMConfig(
        stencil=stencil,
        method=collision,
        relaxation_rate=1.6,
        compressible=collision is Method.CUMULANT,
    )
    flow = geometry(SHAPES[stencil.D][size], method, options())
    flow.data_handling.cpu_arrays[f"{flow.name}_pdfTmp"].fill(0)  # lbmpy leaves it unset.
    return flow
