"""Decompositions of small matrices, with Taichi's conventions for order and sign.

This file is kernel text, embedded in the compiler, under the same rules as matrix.py. Each func
works in its matrix's own float type, and chooses with selects, so that lanes do not diverge.
"""

import treadle as ti

_PAIRS = ((0, 1), (0, 2), (1, 2))


@ti.func
def _as_floats(a, name):
    ti.static_assert(
        a.ndim == 2 and a.n == a.m and a.n in (2, 3), f"{name}() takes a 2 by 2 or 3 by 3 matrix"
    )
    return a * 1.0


@ti.func
def _in_type(a, dt):
    return a if dt is None else ti.cast(a, dt)


@ti.func
def _scale_of(a):
    """What to divide by, so that squares can neither overflow nor vanish."""
    largest = abs(a).max()
    return largest if largest > 0 else 1.0


@ti.func
def _direction(x, y):
    """The unit vector along (x, y), or (1, 0) if there is none."""
    size = ti.max(abs(x), abs(y))
    return ti.select(size > 0, (ti.Vector([x, y]) / size).normalized(), [1.0, 0.0])


@ti.func
def _jacobi(first, second, off):
    """The cosine and sine of the least turn that makes [[first, off], [off, second]] diagonal."""
    gap = second - first
    root = ti.sqrt(gap * gap + 4 * off * off)
    tangent = 2 * off / (gap + (root if gap >= 0 else -root)) if root > 0 else 0.0
    cosine = ti.rsqrt(1 + tangent * tangent)
    return cosine, tangent * cosine


@ti.func
def _unless_negligible(off, beside):
    """A turn that the diagonal cannot feel only adds rounding, which a simulation would pile up."""
    return off if beside + abs(off) > beside else 0.0


@ti.func
def _turn_columns(a: ti.template(), p, q, cosine, sine):
    a[:, p], a[:, q] = cosine * a[:, p] - sine * a[:, q], sine * a[:, p] + cosine * a[:, q]


@ti.func
def _turn_rows(a: ti.template(), p, q, cosine, sine):
    a[p, :], a[q, :] = cosine * a[p, :] - sine * a[q, :], sine * a[p, :] + cosine * a[q, :]


@ti.func
def _swap_columns_if(condition, a: ti.template(), p, q):
    """Negates one of them too, which keeps the determinant."""
    a[:, p], a[:, q] = (
        ti.select(condition, a[:, q], a[:, p]),
        ti.select(condition, -a[:, p], a[:, q]),
    )


@ti.func
def _sweeps_for(a):
    """Jacobi's method converges quadratically, so f64 needs few more sweeps than f32."""
    one = ti.one(a[0, 0])
    return 6 if one + 1e-10 > one else 4


@ti.func
def _diagonal(values):
    return ti.Matrix(
        [[v if i == j else 0 for j in range(len(values))] for i, v in enumerate(values)]
    )


@ti.func
def _identity_like(a):
    return _diagonal([ti.one(a[0, 0])] * a.n)


# ---- Polar and singular values ----


@ti.func
def _polar_2d(a):
    """A reflection if the determinant is negative, so that the other factor never is."""
    flip = -1.0 if a.determinant() < 0 else 1.0
    c, s = _direction(a[0, 0] + flip * a[1, 1], a[1, 0] - flip * a[0, 1])
    r = ti.Matrix([[c, -flip * s], [s, flip * c]])
    return r, r.transpose() @ a


@ti.func
def _svd_2d(a):
    scale = _scale_of(a)
    r, s = _polar_2d(a / scale)
    off = _unless_negligible(s[0, 1], s.trace())
    cosine, sine = _jacobi(s[0, 0], s[1, 1], off)
    v = ti.Matrix([[cosine, sine], [-sine, cosine]])
    shift = off * sine / cosine
    first, second = abs(s[0, 0] - shift) * scale, abs(s[1, 1] + shift) * scale
    _swap_columns_if(first < second, v, 0, 1)
    return r @ v, _diagonal([ti.max(first, second), ti.min(first, second)]), v


@ti.func
def _svd_3d(a):
    """Turns the columns of `a` until they are orthogonal, sorts them, then factors them as QR.

    U and V are rotations, so the last singular value has the sign of the determinant.
    """
    scale = _scale_of(a)
    b = a / scale
    v = _identity_like(b)
    u = v
    sweeps = _sweeps_for(b)
    while sweeps > 0:
        sweeps -= 1
        for p, q in ti.static(_PAIRS):
            first, second = b[:, p].norm_sqr(), b[:, q].norm_sqr()
            off = _unless_negligible(b[:, p].dot(b[:, q]), ti.min(first, second))
            cosine, sine = _jacobi(first, second, off)
            _turn_columns(b, p, q, cosine, sine)
            _turn_columns(v, p, q, cosine, sine)
    for p, q in ti.static(_PAIRS):
        shorter = b[:, p].norm_sqr() < b[:, q].norm_sqr()
        _swap_columns_if(shorter, b, p, q)
        _swap_columns_if(shorter, v, p, q)
    for p, q in ti.static(_PAIRS):
        cosine, sine = _direction(b[p, p], -b[q, p])
        _turn_rows(b, p, q, cosine, sine)
        _turn_columns(u, p, q, cosine, sine)
    return u, _diagonal([b[k, k] * scale for k in range(3)]), v


@ti.func
def svd(A, dt=None):
    a = _as_floats(_in_type(A, dt), "svd")
    u, sigma, v = _svd_2d(a) if A.n == 2 else _svd_3d(a)
    return _singular_factors(a, u, sigma, v)


@ti.func
def polar_decompose(A, dt=None):
    a = _as_floats(_in_type(A, dt), "polar_decompose")
    if ti.static(A.n == 2):
        scale = _scale_of(a)
        r, s = _polar_2d(a / scale)
        return _polar_factors(a, r, s * scale)
    u, sigma, v = _svd_3d(a)
    return _polar_factors(a, u @ v.transpose(), v @ sigma @ v.transpose())


# ---- Eigenvalues ----


@ti.func
def _diagonalise_pair(b: ti.template(), v: ti.template(), p, q):
    cosine, sine = _jacobi(b[p, p], b[q, q], b[p, q])
    _turn_columns(b, p, q, cosine, sine)
    _turn_rows(b, p, q, cosine, sine)
    _turn_columns(v, p, q, cosine, sine)


@ti.func
def sym_eig(A, dt=None):
    """The values fall for a 2 by 2 matrix, and rise for a 3 by 3 one. The vectors are columns."""
    a = _as_floats(_in_type(A, dt), "sym_eig")
    scale = _scale_of(a)
    b = a / scale
    v = _identity_like(b)
    if ti.static(A.n == 2):
        _diagonalise_pair(b, v, 0, 1)
    else:
        sweeps = _sweeps_for(b)
        while sweeps > 0:
            sweeps -= 1
            for p, q in ti.static(_PAIRS):
                _diagonalise_pair(b, v, p, q)
    values = ti.Vector([b[k, k] * scale for k in range(A.n)])
    for p, q in ti.static(_PAIRS[: 1 if A.n == 2 else 3]):
        swap = values[p] < values[q] if A.n == 2 else values[p] > values[q]
        _swap_columns_if(swap, v, p, q)
        values[p], values[q] = ti.select(
            swap, [values[q], values[p]], ti.Vector([values[p], values[q]])
        )
    return _eigen_factors(a, values, v)


@ti.func
def _eigenvector(a, real, imaginary, otherwise):
    """A unit vector that a - (real + imaginary * i) takes to zero, as two complex numbers."""
    from_second = ti.Vector([real - a[1, 1], imaginary, a[1, 0], 0])
    from_first = ti.Vector([a[0, 1], 0, real - a[0, 0], imaginary])
    best = from_second if abs(from_second).max() >= abs(from_first).max() else from_first
    return ti.select(abs(best).max() > 0, (best / _scale_of(best)).normalized(), otherwise)


@ti.func
def eig(A, dt=None):
    """Each value is a row (real, imaginary), and each vector a column of two such pairs."""
    ti.static_assert(A.ndim == A.n == A.m == 2, "eig() takes a 2 by 2 matrix")
    scale = _scale_of(_in_type(A, dt) * 1.0)
    a = _in_type(A, dt) / scale
    mean, half_gap = a.trace() / 2, (a[0, 0] - a[1, 1]) / 2
    square = half_gap * half_gap + a[0, 1] * a[1, 0]
    x, y = ti.sqrt(ti.max(square, 0)), ti.sqrt(ti.max(-square, 0))
    first = _eigenvector(a, mean + x, y, [1, 0, 0, 0])
    second = _eigenvector(a, mean - x, -y, [0, 0, 1, 0])
    return ti.Matrix([[mean + x, y], [mean - x, -y]]) * scale, ti.Matrix.cols([first, second])


# ---- Derivatives ----
# The iterations above have no useful slope where values repeat, as at the identity. So the factors
# go through funcs that do nothing, and whose rules have the slopes in closed form.


@ti.func
def _singular_factors(a, u, sigma, v):
    return u, sigma, v


@ti.func
def _polar_factors(a, r, s):
    return r, s


@ti.func
def _eigen_factors(a, values, v):
    return values, v


@ti.func
def _inverse_gap(gap, size):
    """Zero if the gap is so small that dividing by it would mostly magnify rounding."""
    one = ti.one(size)
    is_clear = abs(gap) > (1e-10 if one + 1e-10 > one else 3e-5) * size
    return 1 / gap if is_clear else 0.0


@ti.func
def _skew(n, upper):
    """The antisymmetric matrix with these entries at the first of _PAIRS."""
    if ti.static(n == 2):
        return ti.Matrix([[0, upper[0]], [-upper[0], 0]])
    return ti.Matrix([[0, upper[0], upper[1]], [-upper[0], 0, upper[2]], [-upper[1], -upper[2], 0]])


@ti.ad.jvp_for(_singular_factors)
def _singular_slopes(a, raw_u, raw_sigma, raw_v, d_a, d_u, d_sigma, d_v):
    """Equal values leave open the turn that U and V share. It is then taken as zero, and sigma
    takes that part of the change off its diagonal, so that the factors' product stays right."""
    u, sigma, v = _singular_factors(a, raw_u, raw_sigma, raw_v)
    p = u.transpose() @ d_a @ v
    change = _diagonal([p[k, k] for k in range(a.n)])
    pairs = ti.static(_PAIRS[: 1 if a.n == 2 else 3])
    shared = ti.Vector([0 * p[0, 0] for _ in pairs])
    opposed = shared
    for k, (i, j) in ti.static(enumerate(pairs)):
        even, odd = (p[i, j] + p[j, i]) / 2, (p[i, j] - p[j, i]) / 2
        inverse = _inverse_gap(sigma[j, j] - sigma[i, i], sigma[0, 0])
        shared[k] = even * inverse
        opposed[k] = odd * _inverse_gap(sigma[i, i] + sigma[j, j], sigma[i, i])
        change[i, j] = even if inverse == 0 else 0.0
        change[j, i] = change[i, j]
    return u @ _skew(a.n, shared + opposed), change, v @ _skew(a.n, shared - opposed)


@ti.ad.jvp_for(_polar_factors)
def _polar_slopes(a, raw_r, raw_s, d_a, d_r, d_s):
    """The turn W of the rotation solves W S + S W = P - P^T."""
    r, s = _polar_factors(a, raw_r, raw_s)
    p = r.transpose() @ d_a
    k = p - p.transpose()
    turn = ti.zero(p)
    if ti.static(a.n == 2):
        turn = _skew(2, [k[0, 1] / s.trace()])
    else:
        w = (s.trace() * _identity_like(s) - s).inverse() @ ti.Vector([k[2, 1], k[0, 2], k[1, 0]])
        turn = _skew(3, [-w[2], w[1], -w[0]])
    return r @ turn, p - turn @ s


@ti.ad.jvp_for(_eigen_factors)
def _eigen_slopes(a, raw_values, raw_v, d_a, d_values, d_v):
    values, v = _eigen_factors(a, raw_values, raw_v)
    p = v.transpose() @ d_a @ v
    size = abs(values).max()
    turns = [
        (p[i, j] + p[j, i]) / 2 * _inverse_gap(values[j] - values[i], size)
        for i, j in _PAIRS[: 1 if a.n == 2 else 3]
    ]
    return ti.Vector([p[k, k] for k in range(a.n)]), v @ _skew(a.n, turns)
