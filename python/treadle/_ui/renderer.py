"""Renders a frame's draws through wgpu, and reads the result back."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _raster
from .._gui.pixels import Packed
from . import pipelines
from .draws import FLAT, Draw, Floats, View
from .frame import Frame
from .painter import Painter
from .pipelines import COLOR_FORMAT, DEPTH_FORMAT, device

# WebGPU's alignment for a row that is copied out of a texture.
ROW_BYTES = 256

Size = tuple[int, int]


def check_size(what: str, size: Size) -> None:
    most = device().limits["max-texture-dimension-2d"]
    if max(size) > most:
        raise ValueError(f"{what} has size {size}, but the driver takes at most {most} on a side")


def _uniforms(view: View, size: Size) -> Floats:
    """The struct View of shaders.wgsl."""
    rows = np.zeros((10 + 2 * pipelines.room_for(len(view.lights)), 4), np.float32)
    rows[:4], rows[4:8] = view.to_eye.T, view.projection.T
    rows[8, :2], rows[9, :3] = size, view.ambient
    for row, (place, color) in zip(rows[10:].reshape(-1, 2, 4), view.lights, strict=False):
        row[:, :3] = view.to_eye[:3] @ (*place, 1), color
    return rows


def _arrays_of(draw: Draw) -> list[NDArray[Any]]:
    indices = [] if draw.indices is None else [draw.indices]
    return [*draw.for_vertices, *draw.for_instances, *indices]


class Pool:
    """Keeps the objects that a frame asked for, so that the next frame need not make them again."""

    def __init__(self, make: Callable[[Any], Any]) -> None:
        self._make = make
        self._free: dict[Any, list[Any]] = {}
        self._taken: dict[Any, list[Any]] = {}

    def take(self, key: Any) -> Any:
        item = self._free[key].pop() if self._free.get(key) else self._make(key)
        self._taken.setdefault(key, []).append(item)
        return item

    def end_frame(self) -> None:
        self._free, self._taken = self._taken, {}


def _new_uniforms(size: int) -> tuple[Any, Any]:
    buffer = device().create_buffer(size=size, usage="UNIFORM|COPY_DST")
    entries = [{"binding": 0, "resource": buffer}]
    return buffer, device().create_bind_group(layout=pipelines.view_layout(), entries=entries)


def _new_texture(size: Size, form: str, usage: str) -> Any:
    return device().create_texture(size=(*size, 1), format=form, usage=usage)


def _write(texture: Any, rows: Packed) -> None:
    layout = {"bytes_per_row": 4 * rows.shape[1]}
    device().queue.write_texture({"texture": texture}, rows, layout, texture.size)


def _new_image(size: Size) -> tuple[Any, Any]:
    image = _new_texture(size, "rgba8unorm", "TEXTURE_BINDING|COPY_DST")
    entries = [
        {"binding": 1, "resource": image.create_view()},
        {"binding": 2, "resource": pipelines.sampler()},
    ]
    group = device().create_bind_group(layout=pipelines.image_layout(), entries=entries)
    return image, group


class Renderer:
    """What one window keeps on the device from frame to frame."""

    def __init__(self) -> None:
        self._uniforms, self._images = Pool(_new_uniforms), Pool(_new_image)
        self._targets: dict[str, Any] = {}
        self._painter: Painter | None = None
        self._buffers: dict[str, Any] = {}
        self._has_depths = False

    def _target(self, form: str, size: Size) -> Any:
        if form not in self._targets or self._targets[form].size[:2] != size:
            usage = pipelines.target_usage() if form == COLOR_FORMAT else "RENDER_ATTACHMENT"
            self._targets[form] = _new_texture(size, form, f"{usage}|COPY_SRC")
        return self._targets[form]

    def _buffer(self, usage: str, size: int) -> Any:
        """It grows in steps, since a simulation may add a few particles at each frame."""
        if usage not in self._buffers or self._buffers[usage].size < size:
            most = device().limits["max-buffer-size"]
            if size > most:
                raise MemoryError(
                    f"a frame needs {size} bytes, but the driver takes at most {most}"
                )
            roomy = min(size + size // 4, most) // 4 * 4
            self._buffers[usage] = device().create_buffer(size=roomy, usage=usage)
        return self._buffers[usage]

    def _upload(self, draws: list[Draw]) -> Any:
        """One buffer with all the draws' arrays, in order."""
        arrays = [np.ravel(each).view(np.uint32) for draw in draws for each in _arrays_of(draw)]
        if not arrays:
            return None
        words = np.concatenate(arrays)
        buffer = self._buffer("VERTEX|INDEX|COPY_DST", words.nbytes)
        device().queue.write_buffer(buffer, 0, words)
        return buffer

    def _view_group(self, view: View, size: Size) -> Any:
        rows = _uniforms(view, size)
        buffer, group = self._uniforms.take(rows.nbytes)
        device().queue.write_buffer(buffer, 0, rows)
        return group

    def _image_group(self, image: Packed) -> Any:
        check_size("the image", image.shape)
        texture, group = self._images.take(image.shape[::-1])
        _write(texture, image)
        return group

    def _record(self, commands: Any, draws: list[Draw], size: Size) -> None:
        buffer, offset = self._upload(draws), 0
        groups: dict[int, Any] = {}
        for draw in draws:
            commands.set_pipeline(pipelines.pipeline_for(draw, self._has_depths))
            if draw.image is not None:
                commands.set_bind_group(0, self._image_group(draw.image))
            elif draw.view:
                if id(draw.view) not in groups:
                    groups[id(draw.view)] = self._view_group(draw.view, size)
                commands.set_bind_group(0, groups[id(draw.view)])
            for slot, array in enumerate(_arrays_of(draw)):
                if array is draw.indices:
                    commands.set_index_buffer(buffer, "uint32", offset, array.nbytes)
                else:
                    commands.set_vertex_buffer(slot, buffer, offset, array.nbytes)
                offset += array.nbytes
            issue = commands.draw if draw.indices is None else commands.draw_indexed
            issue(draw.vertices, draw.instances)

    def _paint(self, texture: Any, frame: Frame, draws: list[Draw]) -> None:
        if not self._painter or self._painter.size != frame.size:
            self._painter = Painter(frame.size)
        _write(texture, self._painter.paint(frame.background, draws))

    def _depth_attachment(self, size: Size) -> dict[str, Any] | None:
        if not self._has_depths:
            return None
        clearing = {"depth_clear_value": 0, "depth_load_op": "clear", "depth_store_op": "store"}
        return {"view": self._target(DEPTH_FORMAT, size).create_view(), **clearing}

    def render(self, frame: Frame, overlay: Callable[[Any], None] | None, texture: Any) -> None:
        """Renders to the texture or, if given None, to one of its own, which can then be read."""
        texture = texture or self._target(COLOR_FORMAT, frame.size)
        draws = [each for each in frame.draws if each.view]
        self._has_depths = any(each.view is not FLAT for each in draws)
        painted = [*itertools.takewhile(lambda d: d.view is FLAT and pipelines.has_no_gpu(), draws)]
        if painted:
            self._paint(texture, frame, painted)
        encoder = device().create_command_encoder()
        colors = {"view": texture.create_view(), "load_op": "load", "store_op": "store"}
        if not painted or len(painted) < len(draws):
            clearing = (
                {} if painted else {"load_op": "clear", "clear_value": (*frame.background, 1)}
            )
            commands = encoder.begin_render_pass(
                color_attachments=[colors | clearing],
                depth_stencil_attachment=self._depth_attachment(frame.size),
            )
            self._record(commands, draws[len(painted) :], frame.size)
            commands.end()
        if overlay:
            commands = encoder.begin_render_pass(color_attachments=[colors])
            overlay(commands)
            commands.end()
        device().queue.submit([encoder.finish()])
        self._uniforms.end_frame()
        self._images.end_frame()

    def _read(self, form: str) -> Packed:
        """A target's pixels, indexed [x, y] with y upwards."""
        target = self._targets[form]
        width, height, _ = target.size
        stride = -(-4 * width // ROW_BYTES) * ROW_BYTES
        buffer = self._buffer("MAP_READ|COPY_DST", stride * height)
        encoder = device().create_command_encoder()
        place = {"buffer": buffer, "bytes_per_row": stride}
        encoder.copy_texture_to_buffer({"texture": target}, place, target.size)
        device().queue.submit([encoder.finish()])
        buffer.map_sync("READ", 0, stride * height)
        try:
            rows = np.frombuffer(buffer.read_mapped(copy=False), np.uint32).reshape(height, -1)
            words = np.empty((width, height), np.uint32)
            _raster.transpose_pixels(words, rows[::-1, :width], form == COLOR_FORMAT)
            return words
        finally:
            buffer.unmap()

    def read_colors(self) -> Packed:
        return self._read(COLOR_FORMAT)

    def read_depths(self, size: Size) -> Floats:
        if not self._has_depths:
            return np.zeros(size, np.float32)
        return self._read(DEPTH_FORMAT).view(np.float32)
