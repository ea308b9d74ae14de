# mypy: ignore-errors
"""Random numbers with explicit state, for use in kernels: L'Ecuyer's LFSR88 and LFSR113.

A key is a vector of four u32. Each draw takes one, and returns the next key and a value. Floats
and integers have the default types. The keys and their sequences are those of braintaichi, in which
close seeds start alike; `ti.random` has no such flaw, and needs no key.
"""

import math

import treadle as ti

Key = ti.types.vector(4, ti.u32)


@ti.func
def _step(word: ti.u32, bits: ti.template(), q: ti.template(), s: ti.template()):
    """One Tausworthe generator, in the top `bits` of a word. Gives the word and its new bits."""
    feedback = ((word << q) ^ word) >> (bits - s)
    return (word >> (32 - bits) << (32 - bits + s)) ^ feedback, feedback


@ti.func
def lfsr88_key(seed: ti.u32) -> Key:
    return Key(seed + 1, seed + 7, seed + 15, 0)


@ti.func
def lfsr88_next_key(key: Key) -> Key:
    return Key(_step(key[0], 31, 13, 12)[0], _step(key[1], 29, 2, 4)[0], *_step(key[2], 28, 3, 17))


@ti.func
def lfsr113_key(seed: ti.u32) -> Key:
    return Key(seed + 1, seed + 7, seed + 15, seed + 127)


@ti.func
def lfsr113_next_key(key: Key) -> Key:
    first, second = _step(key[0], 31, 6, 18)[0], _step(key[1], 29, 2, 2)[0]
    return Key(first, second, _step(key[2], 28, 13, 7)[0], _step(key[3], 25, 3, 13)[0])


def _draws(next_key, words, integer):
    """The same draws for either generator. It combines so many `words` of its key."""

    @ti.func
    def randint(key: Key, dtype: ti.template() = integer):
        """32 random bits."""
        key, bits = next_key(key), ti.u32(0)
        for i in ti.static(range(words)):
            bits ^= key[i]
        return key, dtype(bits)

    @ti.func
    def rand(key: Key):
        """A float in [0, 1)."""
        key, bits = randint(key, ti.u32)
        value = float(bits) * 2.0**-32
        return key, ti.select(value < 1, value, 1 - 2.0**-24)  # An f32 can round up to 1.

    @ti.func
    def uniform(key: Key, low, high):
        key, value = rand(key)
        return key, float(low + value * (high - low))

    @ti.func
    def randn(key: Key, epsilon=1e-10):
        key, first = rand(key)
        key, second = rand(key)
        return key, ti.sqrt(-2 * ti.log(max(first, epsilon))) * ti.sin(2 * math.pi * second)

    @ti.func
    def normal(key: Key, mu, sigma, epsilon=1e-10):
        key, value = randn(key, epsilon)
        return key, float(mu + sigma * value)

    @ti.func
    def random_integers(key: Key, low, high):
        """An integer from `low` to `high`, both included."""
        key, bits = randint(key, ti.u32)
        assert low <= high, f"there is no integer from {low} to {high}"
        return key, int(low + ti.i64(bits) % (ti.i64(high) - low + 1))

    return randint, rand, uniform, randn, normal, random_integers


(
    lfsr88_randint,
    lfsr88_rand,
    lfsr88_uniform,
    lfsr88_randn,
    lfsr88_normal,
    lfsr88_random_integers,
) = _draws(lfsr88_next_key, 3, ti.u32)
(
    lfsr113_randint,
    lfsr113_rand,
    lfsr113_uniform,
    lfsr113_randn,
    lfsr113_normal,
    lfsr113_random_integers,
) = _draws(lfsr113_next_key, 4, int)
