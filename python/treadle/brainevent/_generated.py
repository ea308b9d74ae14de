# mypy: ignore-errors
"""brainevent's generated matrices, in the kernel language.

A seed must give the matrix that it gives in brainevent, so the generators and their constants are
fixed. A row is cut into 4 chunks, and each chunk is dealt out to 32 streams, column by column. A
stream steps through its columns by uniform gaps.
"""

import treadle as ti

from ..brain._forms import Checked

_treadle_constant = True  # Calls need not check that these globals are as they were.

CHUNKS, STREAMS = 4, 32
FRACTION_BITS = 24
WIDEST_GAP = 2**26 - 1  # Any wider one also ends its stream, but could wrap.

# Acklam's rational approximations to the normal quantile, highest power first.
CENTRE = (
    (-39.69683, 220.94609, -275.92851, 138.35775, -30.664799, 2.5066283),
    (-54.476099, 161.58584, -155.69898, 66.801312, -13.280681, 1.0),
)
TAIL = (
    (-0.007784894, -0.32239646, -2.4007583, -2.5497325, 4.3746641, 2.938164),
    (0.007784696, 0.32246713, 2.4451342, 3.7544087, 1.0),
)
TAIL_SHARE = 0.02425


@ti.func
def mix(x: ti.u32) -> ti.u32:
    """Wellons's hash, lowbias32."""
    x = (x ^ (x >> 16)) * ti.u32(0x7FEB352D)
    x = (x ^ (x >> 15)) * ti.u32(0x846CA68B)
    return x ^ (x >> 16)


@ti.func
def hash_of(seed, salt: ti.template(), numbers, factors: ti.template()) -> ti.u32:
    word = seed ^ ti.u32(salt)
    for k, factor in ti.static(enumerate(factors)):
        word ^= ti.u32(numbers[k]) * ti.u32(factor)
    return mix(word)


@ti.func
def advanced(x: ti.u32) -> ti.u32:
    """Marsaglia's xorshift32, which never reaches 0 from another state."""
    x ^= x << 13
    x ^= x >> 17
    return x ^ (x << 5)


@ti.func
def below(limit: ti.u32, state: ti.u32) -> ti.u32:
    return ti.u32((ti.u64(state) * ti.u64(limit)) >> 32)


@ti.func
def start_of(seed, row, chunk, stream, widest):
    """A state and a first place. By rejection, that is distributed as if it were in mid-stream."""
    state = hash_of(seed, 0xD1B54A35, (row, chunk, stream), (0x85EBCA6B, 0xC2B2AE35, 0x27D4EB2D))
    state = state if state else ti.u32(0x6D2B79F5)
    place, is_taken = ti.u32(0), False
    while not is_taken:
        state = advanced(state)
        place = below(widest, state)
        state = advanced(state)
        is_taken = below(widest, state) < widest - place
    return state, place


@ti.func
def skipped(gap: ti.u32) -> ti.u32:
    return min(gap, ti.u32(WIDEST_GAP)) * ti.u32(STREAMS)


@ti.func
def is_kept(gaps, entry):
    """From 0.4 on, `gaps` also has the share of the entries that are kept."""
    share = gaps[1] if gaps.shape[0] > 1 else ti.u32(1 << FRACTION_BITS)
    return share >= 1 << FRACTION_BITS or (
        hash_of(entry[0], 0x2545F491, entry[1:], (0x9E3779B1, 0x632BE5AB)) >> 8 < share
    )


@ti.func
def walk(matrix, row, columns, visit: ti.template(), arguments):
    """The streams of a row step together, and those that have ended are packed away. So there is no
    branch for each stream, which the processor could not foresee."""
    weight_of, data, gaps, seed = matrix
    widest, size = max(gaps[0], ti.u32(2)) - ti.u32(1), (columns + CHUNKS - 1) // CHUNKS
    live = CHUNKS * STREAMS
    states, places, ends = [ti.scratch(ti.u32, CHUNKS * STREAMS) for _ in range(3)]
    weights, total = ti.scratch(data.dtype, CHUNKS * STREAMS), 0
    for k in range(CHUNKS * STREAMS):
        chunk, stream = k // STREAMS, k % STREAMS
        states[k], gap = start_of(seed, row, chunk, stream, widest)
        places[k] = ti.u32(chunk * size + stream) + skipped(gap)
        ends[k] = min((chunk + 1) * size, columns)
    while live:
        count, live = live, 0
        for k in range(count):
            state, place, end = states[k], places[k], ends[k]
            states[live], places[live], ends[live] = state, place, end
            live += place < end
        for k in range(live):
            weights[k] = weight_of(data, (seed, row, places[k]))
        for k in range(live):
            if is_kept(gaps, (seed, row, places[k])):
                total += visit(ti.i32(places[k]), weights[k], *arguments)
        for k in range(live):
            states[k] = advanced(states[k])
            places[k] += skipped(below(widest, states[k]) + ti.u32(1))
    return total


@ti.func
def fraction_of(entry) -> ti.f32:
    word = hash_of(entry[0], 0xA0761D65, entry[1:], (0xE7037ED1, 0x8EBC6AF1))
    return ti.i32(word & ti.u32((1 << FRACTION_BITS) - 1)) * ti.f32(2.0**-FRACTION_BITS)


@ti.func
def same_weight(data, entry):
    return data[0]


@ti.func
def uniform_weight(data, entry):
    return data[0] + fraction_of(entry) * (data[1] - data[0])


@ti.func
def polynomial(x: ti.f32, terms: ti.template()) -> ti.f32:
    total = ti.f32(terms[0])
    for term in ti.static(terms[1:]):
        total = total * x + term
    return total


@ti.func
def normal_weight(data, entry):
    """The two tails change places, as they do in brainevent."""
    share = fraction_of(entry)
    offset = share - 0.5
    square = offset * offset
    z = polynomial(square, CENTRE[0]) * offset / polynomial(square, CENTRE[1])
    if share < TAIL_SHARE or share > 1 - TAIL_SHARE:
        root = ti.sqrt(-2 * ti.log(max(min(share, 1 - share), 1e-10)))
        z = polynomial(root, TAIL[0]) / polynomial(root, TAIL[1])
        z = -z if offset < 0 else z
    return data[0] + z * data[1]


@ti.func
def times(weight, x):
    return ti.select(x != 0, weight * x, 0)


@ti.func
def add_row(weight, x, source, out, target):
    for item in range(x.shape[1]):
        out[target, item] += times(weight, x[source, item])


@ti.func
def pull(column, weight, row, x, out):
    if ti.static(x.ndim == 1):
        return times(weight, x[column])
    add_row(weight, x, column, out, row)
    return 0


@ti.func
def push(column, weight, row, x, out):
    if ti.static(x.ndim == 1):
        out[column] += weight * x[row]
    else:
        add_row(weight, x, row, out, column)
    return 0


@ti.func
def is_active(x, row):
    if ti.static(x.ndim == 1):
        return x[row] != 0
    found = False
    for item in range(x.shape[1]):
        found |= x[row, item] != 0
    return found


@ti.kernel
def gather(
    weight_of: ti.template(), data: Checked, gaps: Checked, seed: ti.u32, x: Checked, out: Checked
):
    for row in range(out.shape[0]):
        total = walk((weight_of, data, gaps, seed), row, x.shape[0], pull, (row, x, out))
        if ti.static(x.ndim == 1):
            out[row] = total


@ti.kernel
def scatter(
    weight_of: ti.template(), data: Checked, gaps: Checked, seed: ti.u32, x: Checked, out: Checked
):
    for row in range(x.shape[0]):
        if is_active(x, row):
            walk((weight_of, data, gaps, seed), row, out.shape[0], push, (row, x, out))
