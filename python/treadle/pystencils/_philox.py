"""Philox 4x32-10 as kernel text (Salmon and others, "Parallel random numbers: as easy as 1, 2, 3").

Its words become floats as in pystencils, so both give the same numbers.
"""

ROUNDS = """\
@ti.func
def philox(a: ti.u32, b: ti.u32, c: ti.u32, d: ti.u32, k: ti.u32, m: ti.u32):
    for _ in ti.static(range(10)):
        p, q = ti.u64(a) * ti.u64(0xD2511F53), ti.u64(c) * ti.u64(0xCD9E8D57)
        a, b, c, d = ti.u32(q >> 32) ^ b ^ k, ti.u32(q), ti.u32(p >> 32) ^ d ^ m, ti.u32(p)
        k, m = k + ti.u32(0x9E3779B9), m + ti.u32(0xBB67AE85)
    return a, b, c, d
"""

GENERATORS = {
    "philox_float32": """\
@ti.func
def philox_float32(*words):
    return [ti.f32(each) * 2.0**-32 + 2.0**-33 for each in philox(*words)]
""",
    "philox_float64": """\
@ti.func
def philox_float64(*words):
    a, b, c, d = philox(*words)
    wide = ti.u64(a) ^ ti.u64(b) << 21, ti.u64(c) ^ ti.u64(d) << 21
    return [ti.f64(each) * 2.0**-53 + 2.0**-54 for each in wide]
""",
}
