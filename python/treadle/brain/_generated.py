# mypy: ignore-errors
"""Layouts that store nothing: each row is drawn afresh from the seed, in the kernel language.

Gaps between entries are geometric, which makes each entry an independent draw. They come from
integer arithmetic and one multiplication of floats, so that no back end can round them differently.
"""

import math

import treadle as ti

from ._layouts import Layout

_treadle_constant = True  # Calls need not check that these globals are as they were.

ONE = 1 << 23  # Logarithms are in fixed point, with the fraction that an f32 has.

# Least-squares fits, highest power first: of (log2(1 + m) - m) / (m * (1 - m)) on [0, 1] in units
# of 2**-16, and of sin(t * pi / 2) / t on [-1, 1] in powers of t**2.
LOG_TERMS = (-2884, 9589, -17435, 28950)
SINE_TERMS = (-0.0043525, 0.07946442, -0.64590585, 1.57079236)


@ti.func
def scramble(x: ti.u32) -> ti.u32:
    """The finaliser of MurmurHash3."""
    x = (x ^ (x >> 16)) * ti.u32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * ti.u32(0xC2B2AE35)
    return x ^ (x >> 16)


@ti.func
def minus_log2(word: ti.u32) -> ti.f32:
    """Of the word as a fraction of 2**32, times ONE. It is positive, and right to 4e-5 of ONE."""
    bits = ti.bit_cast(ti.f32(ti.i32(word >> 1) | ti.i32(1)), ti.i32)
    m = (bits >> 8) & 0x7FFF
    bend = ti.i32(LOG_TERMS[0])
    for term in ti.static(LOG_TERMS[1:]):
        bend = term + (bend * m >> 15)
    bend = (m * (0x8000 - m) >> 12) * bend >> 11
    return max((127 + 31) * ONE - bits - bend, 1)


@ti.func
def fraction(word: ti.u32) -> ti.f32:
    return ti.f32(ti.i32(word >> 8)) * 2.0**-24


class Generated(Layout):
    """An entry is the state of its row's stream. Its weight is linear in the elements of `data`."""

    index_names = ("conn_prob", "seed")

    @ti.func
    def prepare(self, index):
        conn_prob, seed = index
        p = ti.f64(conn_prob[None])
        assert 0 <= p <= 1, f"conn_prob is {conn_prob[None]}, which is not from 0 to 1"
        # Rounding to f32 hides the last bit of the logarithm, in which back ends may differ.
        scale = ti.f32(math.log(2) / ONE / abs(ti.log(1 - p)))
        key = scramble(seed[None] + ti.u32(0x9E3779B9))
        return scale, key, scramble(key + ti.u32(0x9E3779B9))

    @ti.func
    def walk(self, index, row, columns, visit: ti.template(), arguments):
        scale, first_key, second_key = index
        state = scramble(scramble(ti.u32(row) ^ first_key) + second_key)
        stride = scramble(state ^ first_key) | ti.u32(1)  # Else rows would be parts of one stream.
        column, total = self.gap(state, scale), 0
        while column < ti.u32(columns):
            total += visit(state, (ti.i32(column),), *arguments)
            state += stride
            column += self.gap(state, scale) + ti.u32(1)
        return total

    @ti.func
    def gap(self, state, scale) -> ti.u32:
        return ti.i32(min(minus_log2(scramble(state)) * scale, 2.0**31))


class Homogeneous(Generated):
    name = "jitc_homo"


class Varied(Generated):
    @ti.func
    def weight(self, data, entry):
        first, second = self.factors(entry)
        return data[0] * first + data[1] * second

    @ti.func
    def add_to_weight(self, data, entry, amount):
        first, second = self.factors(entry)
        data[0] += amount * first
        data[1] += amount * second


class Uniform(Varied):
    """`data` holds the lowest and the highest weight."""

    name = "jitc_uniform"

    @ti.func
    def factors(self, entry):
        share = fraction(scramble(entry ^ ti.u32(0x5851F42D)))
        return 1 - share, share


class Normal(Varied):
    """`data` holds the mean and the standard deviation. The method is Box and Muller's."""

    name = "jitc_normal"

    @ti.func
    def factors(self, entry):
        word = scramble(entry ^ ti.u32(0x5851F42D))
        radius = ti.sqrt(minus_log2(word) * (2 * math.log(2) / ONE))
        t = 2 * fraction(scramble(word)) - 1
        sine = ti.f32(SINE_TERMS[0])
        for term in ti.static(SINE_TERMS[1:]):
            sine = sine * (t * t) + term
        return 1, radius * t * sine


HOMOGENEOUS, UNIFORM, NORMAL = Homogeneous(), Uniform(), Normal()
