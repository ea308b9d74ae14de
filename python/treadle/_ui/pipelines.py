"""The process's one wgpu device, and a pipeline for each form of draw."""

import functools
import importlib.resources
from typing import Any, NamedTuple

import wgpu

from .draws import FLAT, Draw

# Every window system takes this order of bytes. Colours are stored as given, with no gamma.
COLOR_FORMAT, DEPTH_FORMAT = "bgra8unorm", "depth32float"

FRAGMENT_SHADERS = {
    "triangles": "plain",
    "lines": "plain",
    "circles": "disc",
    "particles": "sphere",
    "mesh": "surface",
    "instances": "surface",
    "image": "sampled",
}

OVER = {
    "color": {"src_factor": "src-alpha", "dst_factor": "one-minus-src-alpha", "operation": "add"},
    "alpha": {"src_factor": "one", "dst_factor": "one-minus-src-alpha", "operation": "add"},
}


@functools.cache
def device() -> Any:
    try:
        adapter = wgpu.gpu.request_adapter_sync(power_preference="high-performance")
    except RuntimeError as error:
        raise RuntimeError(
            "ti.ui found no graphics driver; on Debian, the package mesa-vulkan-drivers has one "
            "that needs no GPU"
        ) from error
    return adapter.request_device_sync()


@functools.cache
def has_no_gpu() -> bool:
    """Only under Vulkan is a window sure to take the pixels that the host then paints."""
    info = device().adapter.info
    return (info["adapter_type"], info["backend_type"]) == ("CPU", "Vulkan")


def target_usage() -> str:
    return "RENDER_ATTACHMENT|COPY_DST" if has_no_gpu() else "RENDER_ATTACHMENT"


@functools.cache
def view_layout() -> Any:
    entry = {"binding": 0, "visibility": "VERTEX|FRAGMENT", "buffer": {"type": "uniform"}}
    return device().create_bind_group_layout(entries=[entry])


@functools.cache
def image_layout() -> Any:
    texture = {"binding": 1, "visibility": "FRAGMENT", "texture": {"sample_type": "float"}}
    sampler = {"binding": 2, "visibility": "FRAGMENT", "sampler": {"type": "filtering"}}
    return device().create_bind_group_layout(entries=[texture, sampler])


@functools.cache
def sampler() -> Any:
    return device().create_sampler(mag_filter="linear", min_filter="linear")


def room_for(lights: int) -> int:
    """A shader is compiled for a number of lights, so many numbers share one. The rest are dark."""
    return max(lights, 1) if lights <= 4 else 1 << (lights - 1).bit_length()


@functools.cache
def _module(lights: int, is_two_sided: bool) -> Any:
    text = importlib.resources.files(__package__).joinpath("shaders.wgsl").read_text()
    constants = f"const LIGHTS = {lights};\nconst TWO_SIDED = {str(is_two_sided).lower()};\n"
    return device().create_shader_module(code=constants + text)


class Form(NamedTuple):
    """All that a pipeline depends on. A buffer is its step mode, whether it has one row for all,
    and the shape of a row."""

    shader: str
    topology: str
    buffers: tuple[tuple[str, bool, tuple[int, ...]], ...]
    lights: int
    is_two_sided: bool
    is_translucent: bool
    is_deep: bool
    has_depths: bool


def _buffer_layouts(form: Form) -> list[dict[str, Any]]:
    layouts: list[dict[str, Any]] = []
    location = 0
    for step_mode, is_shared, shape in form.buffers:
        count, width = (1, *shape)[-2:]
        kind = "float32" if width == 1 else f"float32x{width}"
        attributes = [
            {"format": kind, "offset": 4 * width * i, "shader_location": location + i}
            for i in range(count)
        ]
        stride = 0 if is_shared else 4 * width * count
        layouts.append({"array_stride": stride, "step_mode": step_mode, "attributes": attributes})
        location += count
    return layouts


@functools.cache
def _pipeline(form: Form) -> Any:
    module = _module(form.lights, form.is_two_sided)
    group = image_layout() if form.shader == "image" else view_layout()
    target = {"format": COLOR_FORMAT, "blend": OVER if form.is_translucent else None}
    depths = {
        "format": DEPTH_FORMAT,
        "depth_write_enabled": form.is_deep,
        "depth_compare": "greater-equal" if form.is_deep else "always",
    }
    entry = FRAGMENT_SHADERS[form.shader]
    return device().create_render_pipeline(
        layout=device().create_pipeline_layout(bind_group_layouts=[group]),
        vertex={"module": module, "entry_point": form.shader, "buffers": _buffer_layouts(form)},
        primitive={"topology": form.topology},
        depth_stencil=depths if form.has_depths else None,
        fragment={"module": module, "entry_point": entry, "targets": [target]},
    )


def pipeline_for(draw: Draw, has_depths: bool) -> Any:
    assert draw.view
    buffers = tuple(
        (step_mode, len(array) == 1, array.shape[1:])
        for step_mode, arrays in (("vertex", draw.for_vertices), ("instance", draw.for_instances))
        for array in arrays
    )
    looks = room_for(len(draw.view.lights)), draw.is_two_sided, draw.is_translucent
    form = Form(draw.shader, draw.topology, buffers, *looks, draw.view is not FLAT, has_depths)
    return _pipeline(form)
