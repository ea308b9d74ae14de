"""lbmpy's flows with treadle as the compiler, against theory and against lbmpy's own C++."""

import lbmpy
import numpy as np
import pystencils as ps
import pytest
from lbmpy import boundaries, scenarios

import treadle.pystencils

pytestmark = [pytest.mark.slow, pytest.mark.cpu_only]
pytestmark += [pytest.mark.filterwarnings("ignore:::(lbmpy|pystencils)")]


@pytest.fixture(autouse=True)
def installed():
    treadle.pystencils.install()
    yield
    treadle.pystencils.uninstall()


def test_a_force_drives_a_parabola():
    """With this pair of rates, the walls lie exactly half a cell outside the fluid.

    lbmpy reads the velocity after the collision, when the force has acted once more.
    """
    width, force, rate = 9, 1e-6, 1.2
    method = lbmpy.LBMConfig(method=lbmpy.Method.TRT, relaxation_rate=rate)
    flow = scenarios.create_channel((5, width), force=force, duct=True, lbm_config=method)
    flow.run(3000)
    y, viscosity = np.arange(width) + 0.5, (1 / rate - 0.5) / 3
    wanted = force / (2 * viscosity) * y * (width - y) + force
    np.testing.assert_allclose(flow.velocity[2, :, 0], wanted, rtol=1e-9)


def obstacle_in_a_channel(stencil, target=ps.Target.CPU, **options):
    stencil, config = lbmpy.LBStencil(stencil), ps.CreateKernelConfig(target=target)
    config.cpu.openmp.enable = target.is_cpu()
    method = lbmpy.LBMConfig(stencil=stencil, method=lbmpy.Method.TRT, relaxation_rate=1.5)
    flow = scenarios.LatticeBoltzmannStep(lbm_config=method, config=config, **options)
    data = flow.data_handling
    for arrays in data.cpu_arrays, data.gpu_arrays:  # Its ghost cells are read, and start unset.
        arrays.get("lbm_pdfTmp", np.empty(0)).fill(0)
    for side, condition in [
        ("W", boundaries.UBB((0.02, 0, 0)[: flow.dim])),
        ("E", boundaries.FixedDensity(1.0)),
        ("N", boundaries.FreeSlip(stencil)),
        ("S", boundaries.NoSlip()),
    ]:
        cells = ps.slicing.slice_from_direction(side, flow.dim)
        flow.boundary_handling.set_boundary(condition, cells)
    flow.boundary_handling.set_boundary(boundaries.NoSlip(), ps.make_slice[4:6, 3:5, :][: flow.dim])
    flow.run(41)
    return data.gather_array(flow.velocity_data_name)


def test_a_flow_is_that_of_the_usual_compiler():
    options = {"domain_size": (13, 9, 7), "periodicity": (False, False, True)}
    ours = obstacle_in_a_channel("D3Q19", **options)
    treadle.pystencils.uninstall()
    theirs = obstacle_in_a_channel("D3Q19", **options)
    assert abs(theirs).max() > 0.02 and abs(ours - theirs).max() < 1e-15


class HostArrays:
    """Stands in for CuPy. A kernel on the GPU copies these arrays in and out."""

    empty, upload = staticmethod(np.empty), staticmethod(np.copyto)

    def pinned_numpy_array(self, **options):
        return ps.field.create_numpy_array_with_layout(**options)

    def to_gpu(self, array):
        return array.copy(order="K")

    def download(self, gpu, cpu):
        cpu[...] = gpu


def test_a_flow_on_the_gpu_is_that_on_the_cpu(emulated):
    shape, target = (13, 9), ps.Target.CUDA
    data = ps.datahandling.SerialDataHandling(
        shape, default_target=target, array_handler=HostArrays()
    )
    on_gpu = obstacle_in_a_channel("D2Q9", target, data_handling=data)
    on_cpu = obstacle_in_a_channel("D2Q9", domain_size=shape)
    assert abs(on_cpu).max() > 0.02 and abs(on_gpu - on_cpu).max() < 1e-15
