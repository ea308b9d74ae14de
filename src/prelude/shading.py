"""ti.math: the types and functions of shading languages.

This file is kernel text, embedded in the compiler, under the same rules as matrix.py.
"""

from math import e, inf, nan, pi  # noqa: F401

import treadle as ti
from treadle import (  # noqa: F401
    acos,
    asin,
    atan2,
    ceil,
    cos,
    exp,
    floor,
    log,
    max,
    min,
    popcnt,
    pow,
    round,
    sin,
    sqrt,
    tan,
    tanh,
)

vec2, vec3, vec4 = [ti.types.vector(n, float) for n in (2, 3, 4)]
ivec2, ivec3, ivec4 = [ti.types.vector(n, int) for n in (2, 3, 4)]
_unsigned = ti.u64 if int is ti.i64 else ti.u32
uvec2, uvec3, uvec4 = [ti.types.vector(n, _unsigned) for n in (2, 3, 4)]
mat2, mat3, mat4 = [ti.types.matrix(n, n, float) for n in (2, 3, 4)]


# ---- On scalars, or on each component ----


@ti.func
def mix(x, y, a):
    return x * (1.0 - a) + y * a


@ti.func
def clamp(x, xmin, xmax):
    return max(xmin, min(xmax, x))


@ti.func
def step(edge, x):
    return ti.cast(x >= edge, float)


@ti.func
def fract(x):
    return x - floor(x)


@ti.func
def smoothstep(edge0, edge1, x):
    t = clamp((x - edge0) / (edge1 - edge0), 0.0, 1.0)
    return t * t * (3.0 - 2.0 * t)


@ti.func
def sign(x):
    return ti.cast(x > 0, float) - ti.cast(x < 0, float)


@ti.func
def mod(x, y):
    return x * 1.0 % y


@ti.func
def _whole_if_exact(x, near, whole):
    return whole if abs(near - whole) < 1e-4 and (0 * whole + 2) ** int(whole) == x else near


@ti.func
def log2(x):
    """Exact for a power of two, so that its floor counts bits. A local could not be a constant."""
    return _whole_if_exact(x, log(x) / log(2.0), floor(log(x) / log(2.0) + 0.5) * 1.0)


@ti.func
def degrees(x):
    return x * (180 / pi)


@ti.func
def radians(x):
    return x * (pi / 180)


@ti.func
def isnan(x):
    return x != x


@ti.func
def isinf(x):
    return abs(x) == inf


@ti.func
def clz(x):
    """Counts the zeros that are left once the highest one is copied to every bit below it."""
    smeared = x
    for distance in ti.static((1, 2, 4, 8, 16, 32)):
        smeared |= ti.bit_shr(smeared, distance)
    return popcnt(~smeared)


# ---- Geometry ----


@ti.func
def dot(x, y):
    return x.dot(y)


@ti.func
def cross(x, y):
    return x.cross(y)


@ti.func
def length(x):
    return x.norm()


@ti.func
def distance(x, y):
    return (x - y).norm()


@ti.func
def normalize(v):
    return v.normalized()


@ti.func
def reflect(x, n):
    return x - 2.0 * x.dot(n) * n


@ti.func
def refract(x, n, eta):
    """Gives zero where the ray is wholly reflected."""
    cosine = x.dot(n)
    k = 1.0 - eta * eta * (1.0 - cosine * cosine)
    return ti.select(k >= 0.0, eta * x - (eta * cosine + sqrt(k)) * n, 0.0)


@ti.func
def vdir(ang):
    return ti.Vector([cos(ang), sin(ang)])


# ---- Matrices ----


@ti.func
def eye(n):
    return ti.Matrix.identity(float, n)


@ti.func
def determinant(m):
    return m.determinant()


@ti.func
def inverse(mat):
    return mat.inverse()


@ti.func
def translate(dx, dy, dz):
    return ti.Matrix([[1, 0, 0, dx], [0, 1, 0, dy], [0, 0, 1, dz], [0, 0, 0, 1.0]])


@ti.func
def scale(sx, sy, sz):
    return _homogeneous([[sx, 0, 0], [0, sy, 0], [0, 0, sz]])


@ti.func
def _homogeneous(rows):
    return ti.Matrix([[*row, 0] for row in rows] + [[0, 0, 0, 1.0]])


@ti.func
def rotation2d(ang):
    return ti.Matrix([[cos(ang), -sin(ang)], [sin(ang), cos(ang)]])


# As in Taichi, the rotations of space turn a row vector: `v @ m`.


@ti.func
def rot_by_axis(axis, ang):
    u = axis.normalized()
    x, y, z = u * sin(ang)
    turn = ti.Matrix([[cos(ang), z, -y], [-z, cos(ang), x], [y, -x, cos(ang)]])
    return _homogeneous(turn + (1.0 - cos(ang)) * u.outer_product(u))


@ti.func
def rot_yaw_pitch_roll(yaw, pitch, roll):
    (cy, sy), (cp, sp), (cr, sr) = vdir(yaw), vdir(pitch), vdir(roll)
    first = [cy * cr + sy * sp * sr, cp * sr, cy * sp * sr - sy * cr]
    second = [sy * sp * cr - cy * sr, cp * cr, sy * sr + cy * sp * cr]
    return _homogeneous([first, second, [sy * cp, -sp, cy * cp]])


@ti.func
def rotation3d(ang_x, ang_y, ang_z):
    return rot_yaw_pitch_roll(ang_z, ang_x, ang_y)


# ---- Complex numbers, as vectors of 2 ----


@ti.func
def cmul(z1, z2):
    return ti.Vector([z1[0] * z2[0] - z1[1] * z2[1], z1[0] * z2[1] + z1[1] * z2[0]])


@ti.func
def cconj(z):
    return ti.Vector([z[0], -z[1]])


@ti.func
def _size_of(z):
    """What to divide by, so that the squares of the parts can neither overflow nor vanish."""
    largest = abs(z * 1.0).max()
    return ti.select(0 < largest < inf, largest, 1.0)


@ti.func
def _cabs(z):
    return _size_of(z) * (z / _size_of(z)).norm()


@ti.func
def cinv(z):
    return cdiv(ti.Vector([1, 0]), z)


@ti.func
def cdiv(z1, z2):
    unit = z2 / _size_of(z2)
    return cmul(z1 / _size_of(z2), cconj(unit)) / unit.norm_sqr()


@ti.func
def cexp(z):
    return exp(z[0]) * vdir(z[1])


@ti.func
def clog(z):
    return ti.Vector([log(_cabs(z)), atan2(z[1], z[0])])


@ti.func
def cpow(z, n):
    size = _cabs(z)
    return ti.select(size > 0, size**n * vdir(n * atan2(z[1], z[0])), 0.0)


@ti.func
def csqrt(z):
    return sqrt(_cabs(z)) * vdir(atan2(z[1], z[0]) / 2)
