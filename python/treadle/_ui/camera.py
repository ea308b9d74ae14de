"""`ti.ui.Camera`."""

import enum
import math
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._matrix import Vector

# `track_user_inputs` gives its speeds for each frame at this rate.
FRAMES_A_SECOND = 60

# Looking straight up or down would leave no way to tell left from right.
STEEPEST = 0.99 * math.pi / 2


class ProjectionMode(enum.Enum):
    Perspective = 0
    Orthogonal = 1


def euler_to_vec(yaw: float, pitch: float) -> Any:
    """The direction that is turned by `yaw` from z towards x, and raised by `pitch`."""
    level = math.cos(pitch)
    return Vector([level * math.sin(yaw), math.sin(pitch), level * math.cos(yaw)])


def vec_to_euler(v: Any, eps: float = 1e-6) -> tuple[float, float]:
    return math.atan2(v[0], v[2]), math.atan2(v[1], math.hypot(v[0], v[2]))


def _unit(vector: NDArray[np.float64], fault: str) -> NDArray[np.float64]:
    length = math.hypot(*vector)
    if not 0 < length < math.inf:
        raise ValueError(fault)
    return vector / length


def _cross(a: NDArray[np.float64], b: NDArray[np.float64]) -> NDArray[np.float64]:
    """NumPy's own takes ten times as long on one pair."""
    return np.asarray(a[[1, 2, 0]] * b[[2, 0, 1]] - a[[2, 0, 1]] * b[[1, 2, 0]])


class Camera:
    """docs/ui.md describes it."""

    def __init__(self) -> None:
        self.position(0, 0, 0)
        self.lookat(0, 0, 1)
        self.up(0, 1, 0)
        self._mode, self._fov = ProjectionMode.Perspective, 45.0
        self._left, self._right, self._top, self._bottom = -1.0, 1.0, -1.0, 1.0
        self._near, self._far = 0.1, 1000.0
        self.last_mouse_x: float | None = None
        self.last_mouse_y: float | None = None
        self.last_time: int | None = None

    def position(self, x: float, y: float, z: float) -> None:
        self._position = np.array([x, y, z], float)
        self.curr_position = Vector(self._position.tolist())

    def lookat(self, x: float, y: float, z: float) -> None:
        self._lookat = np.array([x, y, z], float)
        self.curr_lookat = Vector(self._lookat.tolist())

    def up(self, x: float, y: float, z: float) -> None:
        self._up = np.array([x, y, z], float)
        self.curr_up = Vector(self._up.tolist())

    def projection_mode(self, mode: ProjectionMode) -> None:
        self._mode = ProjectionMode(mode)

    def fov(self, fov: float) -> None:
        """The angle from the bottom of the picture to its top, in degrees."""
        self._fov = float(fov)

    def left(self, left: float) -> None:
        self._left = float(left)

    def right(self, right: float) -> None:
        self._right = float(right)

    def top(self, top: float) -> None:
        self._top = float(top)

    def bottom(self, bottom: float) -> None:
        self._bottom = float(bottom)

    def z_near(self, z_near: float) -> None:
        self._near = float(z_near)

    def z_far(self, z_far: float) -> None:
        self._far = float(z_far)

    def _front(self) -> NDArray[np.float64]:
        return _unit(self._lookat - self._position, "a camera cannot look at its own position")

    def _to_eye(self) -> NDArray[np.float64]:
        front = self._front()
        right = _unit(_cross(front, self._up), "a camera cannot look along its up direction")
        matrix = np.eye(4)
        matrix[:3, :3] = right, _cross(right, front), -front
        matrix[:3, 3] = -matrix[:3, :3] @ self._position
        return matrix

    def _projection(self, aspect: float) -> NDArray[np.float64]:
        """Depth runs from 1 at the near plane to 0 at the far one."""
        near, far = self._near, self._far
        width, height = self._right - self._left, self._bottom - self._top
        is_flat = self._mode is ProjectionMode.Orthogonal
        if near == far or not (width * height if is_flat else math.tan(math.radians(self._fov))):
            raise ValueError("the camera's view has no width, no height or no depth")
        matrix = np.zeros((4, 4))
        if is_flat:
            matrix[0] = 2 / width, 0, 0, -(self._right + self._left) / width
            matrix[1] = 0, 2 / height, 0, -(self._bottom + self._top) / height
            matrix[2:, 2:] = (1 / (far - near), far / (far - near)), (0, 1)
        else:
            zoom = 1 / math.tan(math.radians(self._fov) / 2)
            matrix[0, 0], matrix[1, 1] = zoom / aspect, zoom
            matrix[2:, 2:] = (near / (far - near), near * far / (far - near)), (-1, 0)
        return matrix

    def get_view_matrix(self) -> NDArray[np.float32]:
        """It acts on rows: `point @ view @ projection`."""
        return np.ascontiguousarray(self._to_eye().T, np.float32)

    def get_projection_matrix(self, aspect: float) -> NDArray[np.float32]:
        return np.ascontiguousarray(self._projection(aspect).T, np.float32)

    def track_user_inputs(
        self,
        window: Any,
        movement_speed: float = 1.0,
        yaw_speed: float = 2.0,
        pitch_speed: float = 2.0,
        hold_key: str | None = None,
    ) -> None:
        """Moves by w, s, a, d, e and q, and turns by the mouse while `hold_key` is down."""
        now = time.perf_counter_ns()
        frames = (now - (self.last_time or now)) * 1e-9 * FRAMES_A_SECOND
        front, step = self._front(), np.zeros(3)
        for (ahead, back), way in ("ws", front), ("ad", _cross(self._up, front)), ("eq", self._up):
            step += (window.is_pressed(ahead) - window.is_pressed(back)) * way
        self.position(*self._position + step * movement_speed * frames)

        x, y = window.get_cursor_pos()
        is_held = hold_key is None or window.is_pressed(hold_key)
        if is_held and self.last_mouse_x is not None and self.last_mouse_y is not None:
            yaw, pitch = vec_to_euler(front)
            yaw -= (x - self.last_mouse_x) * yaw_speed * frames
            pitch += (y - self.last_mouse_y) * pitch_speed * frames
            front = euler_to_vec(yaw, min(max(pitch, -STEEPEST), STEEPEST)).to_numpy()
        self.lookat(*self._position + front)
        self.last_mouse_x, self.last_mouse_y, self.last_time = x, y, now


def make_camera() -> Camera:
    return Camera()
