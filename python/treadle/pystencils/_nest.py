"""What is taken from pystencils' code generator: typed loops whose accesses still have axes."""

from dataclasses import dataclass
from typing import Any

from pystencils.backend.ast.structural import PsBlock
from pystencils.backend.kernelcreation import AstFactory, SparseIterationSpace
from pystencils.backend.transformations import AxisExpansion, MaterializeAxes

from .. import _settings


@dataclass
class Nest:
    """It is pickled with the kernel."""

    loops: Any
    positions: tuple[Any, ...]  # The symbols of a cell's indices, if an index list gives them.
    fields: dict[Any, Any]  # By their buffers.
    reductions: dict[Any, Any]  # By the symbols that they accumulate in.
    arch: int
    openmp: bool | None
    threads: int | None


def take_nest(context: Any, config: Any, body: Any) -> Nest:
    """The loops are plain whatever the options, since treadle makes its own vectors and threads."""
    space = context.get_iteration_space()
    is_list = isinstance(space, SparseIterationSpace)
    reads = space.get_spatial_counter_declarations(context) if is_list else []
    cube = AstFactory(context).cube_from_ispace(space, PsBlock(reads + body.statements)).clone()
    axes = AxisExpansion(context)
    expand = axes.create_strategy([axes.loop() for _ in cube.ranges])
    return Nest(
        MaterializeAxes(context)(expand(cube)),
        space.spatial_indices if is_list else (),
        {buffer: context.find_field(buffer.name) for buffer in context.buffers},
        {each.local_symbol: each for each in context.reduction_data.values()},
        arch_of(config),
        config.cpu.openmp.enable,
        config.cpu.openmp.num_threads,
    )


def arch_of(config: Any) -> int:
    if not config.is_option_set("target"):
        return _settings.FOLLOW_INIT
    return _settings.CUDA if config.get_target().is_gpu() else _settings.CPU
