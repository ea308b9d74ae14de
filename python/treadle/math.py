"""`ti.math`: the types and functions of shading languages, and some more. src/prelude has them."""

from math import e, inf, nan, pi
from typing import Any

from . import types
from ._builtins import (
    Builtin,
    acos,
    asin,
    atan,
    atan2,
    ceil,
    cos,
    cosh,
    erf,
    exp,
    expm1,
    floor,
    log,
    log1p,
    max,
    min,
    popcnt,
    pow,
    round,
    sin,
    sinh,
    sqrt,
    tan,
    tanh,
)

# A type checker lets a variable stand in an annotation only if it is declared as Any.
vec2: Any
vec3: Any
vec4: Any
ivec2: Any
ivec3: Any
ivec4: Any
uvec2: Any
uvec3: Any
uvec4: Any
mat2: Any
mat3: Any
mat4: Any
vec2, vec3, vec4 = (types.vector(n, float) for n in (2, 3, 4))
ivec2, ivec3, ivec4 = (types.vector(n, int) for n in (2, 3, 4))
uvec2, uvec3, uvec4 = (types.vector(n, types.Unsigned) for n in (2, 3, 4))
mat2, mat3, mat4 = (types.matrix(n, n, float) for n in (2, 3, 4))

cconj = Builtin("math.cconj")
cdiv = Builtin("math.cdiv")
cexp = Builtin("math.cexp")
cinv = Builtin("math.cinv")
clamp = Builtin("math.clamp")
clog = Builtin("math.clog")
clz = Builtin("math.clz")
cmul = Builtin("math.cmul")
cpow = Builtin("math.cpow")
cross = Builtin("math.cross")
csqrt = Builtin("math.csqrt")
degrees = Builtin("math.degrees")
determinant = Builtin("math.determinant")
distance = Builtin("math.distance")
dot = Builtin("math.dot")
eye = Builtin("math.eye")
fract = Builtin("math.fract")
inverse = Builtin("math.inverse")
isinf = Builtin("math.isinf")
isnan = Builtin("math.isnan")
length = Builtin("math.length")
log2 = Builtin("math.log2")
mix = Builtin("math.mix")
mod = Builtin("math.mod")
normalize = Builtin("math.normalize")
radians = Builtin("math.radians")
reflect = Builtin("math.reflect")
refract = Builtin("math.refract")
rot_by_axis = Builtin("math.rot_by_axis")
rot_yaw_pitch_roll = Builtin("math.rot_yaw_pitch_roll")
rotation2d = Builtin("math.rotation2d")
rotation3d = Builtin("math.rotation3d")
scale = Builtin("math.scale")
sign = Builtin("math.sign")
smoothstep = Builtin("math.smoothstep")
step = Builtin("math.step")
translate = Builtin("math.translate")
vdir = Builtin("math.vdir")

__all__ = [
    "acos",
    "asin",
    "atan",
    "atan2",
    "cconj",
    "cdiv",
    "ceil",
    "cexp",
    "cinv",
    "clamp",
    "clog",
    "clz",
    "cmul",
    "cos",
    "cosh",
    "cpow",
    "cross",
    "csqrt",
    "degrees",
    "determinant",
    "distance",
    "dot",
    "e",
    "erf",
    "exp",
    "expm1",
    "eye",
    "floor",
    "fract",
    "inf",
    "inverse",
    "isinf",
    "isnan",
    "ivec2",
    "ivec3",
    "ivec4",
    "length",
    "log",
    "log1p",
    "log2",
    "mat2",
    "mat3",
    "mat4",
    "max",
    "min",
    "mix",
    "mod",
    "nan",
    "normalize",
    "pi",
    "popcnt",
    "pow",
    "radians",
    "reflect",
    "refract",
    "rot_by_axis",
    "rot_yaw_pitch_roll",
    "rotation2d",
    "rotation3d",
    "round",
    "scale",
    "sign",
    "sin",
    "sinh",
    "smoothstep",
    "sqrt",
    "step",
    "tan",
    "tanh",
    "translate",
    "uvec2",
    "uvec3",
    "uvec4",
    "vdir",
    "vec2",
    "vec3",
    "vec4",
]
