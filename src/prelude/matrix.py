"""The methods of vectors and matrices, and the constructors under ti.Vector and ti.Matrix.

This file is kernel text, embedded in the compiler. Its funcs may not assign to their parameters,
which are not copied. A name that starts with an underscore is hidden from kernels.
"""

import treadle as ti

# The methods of these names hide Python's functions.
_sum, _any, _all = sum, any, all

_LARGEST_BY_COFACTORS = 4
_LARGEST_UNROLLED = 8  # The text of an elimination grows as the cube of the size.


@ti.func
def _total(terms):
    return _sum(terms[1:], terms[0])


@ti.func
def _need_vectors(a, b, name):
    ti.static_assert(a.ndim == 1 and b.ndim == 1, f"{name}() takes vectors, not matrices")
    ti.static_assert(a.n == b.n, f"{name}() takes vectors of one length, not {a.n} and {b.n}")


@ti.func
def _need_square(a, name):
    ti.static_assert(a.ndim == 2 and a.n == a.m, f"{name}() takes a square matrix")


@ti.func
def _fill_array(self, value):
    for index in ti.grouped(self):
        self[index] = value


@ti.func
def _keyword_or(keywords, name, default=None):
    return keywords[name] if name in keywords else default


# ---- Constructors ----


@ti.func
def _filled(value, dt, n, m):
    ti.static_assert(n > 0 and (m is None or m > 0), "a size must be positive")
    if ti.static(m is None):
        return ti.Vector([value] * n, dt)
    return ti.Matrix([[value] * m] * n, dt)


@ti.func
def zero(dt, n, m=None):
    return _filled(0, dt, n, m)


@ti.func
def one(dt, n, m=None):
    return _filled(1, dt, n, m)


@ti.func
def _zero_like(x):
    return ti.select(False, x, False)


@ti.func
def _one_like(x):
    return ti.select(False, x, True)


@ti.func
def unit(n, i, dt=None):
    return ti.Vector([int(k == i) for k in range(n)], dt)


@ti.func
def identity(dt, n):
    return ti.Matrix([[int(i == j) for j in range(n)] for i in range(n)], dt)


@ti.func
def diag(dim, val):
    return ti.Matrix([[val if i == j else 0 for j in range(dim)] for i in range(dim)])


@ti.func
def rows(rows):
    return ti.Matrix(rows)


@ti.func
def cols(cols):
    return ti.Matrix(cols).transpose()


# ---- Any shape ----


@ti.func
def get_shape(self):
    return (self.n, self.m)[: self.ndim]


@ti.func
def to_list(self):
    return [row if self.ndim == 1 else list(row) for row in self]


@ti.func
def cast(self, dtype):
    return ti.cast(self, dtype)


@ti.func
def fill(self: ti.template(), val):
    self = val  # noqa: F841


@ti.func
def sum(self):
    return _total(self.entries)


@ti.func
def min(self):
    return ti.min(*self.entries)


@ti.func
def max(self):
    return ti.max(*self.entries)


@ti.func
def any(self):
    return _any(self)


@ti.func
def all(self):
    return _all(self)


@ti.func
def norm_sqr(self):
    return sum(self * self)


@ti.func
def _padded_square(a, eps):
    """In floats, since the squares of integers would wrap."""
    return norm_sqr(a * 1.0) if eps is None else norm_sqr(a * 1.0) + eps


@ti.func
def norm(self, eps=None):
    return ti.sqrt(_padded_square(self, eps))


@ti.func
def norm_inv(self, eps=None):
    return ti.rsqrt(_padded_square(self, eps))


@ti.func
def transpose(self):
    if ti.static(self.ndim == 1):
        return self
    return ti.Matrix([self[:, j] for j in range(self.m)])


@ti.func
def _product(a, b):
    """a @ b, in which a vector is a row on the left and a column on the right."""
    inner = ti.static(a.n if a.ndim == 1 else a.m)
    ti.static_assert(inner == b.n, f"'@' needs equal inner lengths, not {inner} and {b.n}")
    if ti.static(a.ndim == 2):
        return ti.Matrix([_product(row, b) for row in a])
    if ti.static(b.ndim == 2):
        return ti.Vector([sum(a * b[:, j]) for j in range(b.m)])
    return sum(a * b)


# ---- Vectors ----


@ti.func
def dot(self, other):
    _need_vectors(self, ti.Vector(other), "dot")
    return sum(self * other)


@ti.func
def normalized(self, eps=None):
    _need_vectors(self, self, "normalized")
    return self * (norm_inv(self) if eps is None else 1 / (norm(self) + eps))


@ti.func
def cross(self, other):
    _need_vectors(self, ti.Vector(other), "cross")
    ti.static_assert(self.n in (2, 3), "cross() takes vectors of 2 or 3")
    if ti.static(self.n == 2):
        return self[0] * other[1] - self[1] * other[0]
    return self.yzx * ti.Vector(other).zxy - self.zxy * ti.Vector(other).yzx


@ti.func
def outer_product(self, other):
    ti.static_assert(self.ndim == other.ndim == 1, "outer_product() takes vectors, not matrices")
    return ti.Matrix([a * other for a in self])


# ---- Square matrices ----


@ti.func
def trace(self):
    _need_square(self, "trace")
    return _total([self[i, i] for i in range(self.n)])


@ti.func
def _cofactor(a, rows, columns, i, j):
    minor = _determinant_of(a, rows[:i] + rows[i + 1 :], columns[:j] + columns[j + 1 :])
    return -minor if (i + j) % 2 else minor


@ti.func
def _determinant_of(a, rows, columns):
    """Of the part of `a` in these rows and columns. The simplifier shares the repeated minors."""
    if ti.static(len(rows) < 2):
        return a[rows[0], columns[0]] if rows else 1
    return _total(
        [a[rows[0], c] * _cofactor(a, rows, columns, 0, j) for j, c in enumerate(columns)]
    )


@ti.func
def _eliminate_unrolled(left, right):
    a, x, product = left, right, ti.one(left[0, 0])
    n = ti.static(left.n)
    for p in ti.static(range(n)):
        for q in ti.static(range(p + 1, n)):
            swap = abs(a[q, p]) > abs(a[p, p])
            a[p, :], a[q, :] = ti.select(swap, a[q, :], a[p, :]), ti.select(swap, a[p, :], a[q, :])
            x[p, :], x[q, :] = ti.select(swap, x[q, :], x[p, :]), ti.select(swap, x[p, :], x[q, :])
            product = ti.select(swap, -product, product)
        product *= a[p, p]
        for q in ti.static(range(p + 1, n)):
            factor = a[q, p] / _pivot(a[p, p])
            a[q, p + 1 :] -= factor * a[p, p + 1 :]
            x[q, :] -= factor * x[p, :]
    for p in ti.static(reversed(range(n))):
        x[p, :] /= a[p, p]
        for q in ti.static(range(p)):
            x[q, :] -= a[q, p] * x[p, :]
    return x, product


@ti.func
def _eliminate_in_loops(left, right):
    solution, product = ti.zero(right), ti.one(left[0, 0])
    ti.loop_config(serialize=True)
    for _ in range(1):  # The locals of a loop can lie in memory, where an index costs little.
        a, x = left, right
        for p in range(a.n):
            best = p
            for q in range(p + 1, a.n):
                best = q if abs(a[q, p]) > abs(a[best, p]) else best
            for k in range(p, a.n):
                a[p, k], a[best, k] = a[best, k], a[p, k]
            for k in range(x.m):
                x[p, k], x[best, k] = x[best, k], x[p, k]
            product = product * (a[p, p] if best == p else -a[p, p])
            for q in range(p + 1, a.n):
                factor = a[q, p] / _pivot(a[p, p])
                for k in range(p + 1, a.n):
                    a[q, k] -= factor * a[p, k]
                for k in range(x.m):
                    x[q, k] -= factor * x[p, k]
        for p in range(a.n - 1, -1, -1):
            for k in range(x.m):
                x[p, k] /= a[p, p]
                for q in range(p):
                    x[q, k] -= a[q, p] * x[p, k]
        solution = x
    return solution, product


@ti.func
def _pivot(value):
    """Below a zero all is zero already, and a singular matrix's determinant must not be NaN."""
    return ti.select(value == 0, 1, value)


@ti.func
def _eliminate(a, b):
    """x with a @ x = b, and the determinant of a, by Gaussian elimination with partial pivoting."""
    unit = ti.one(a[0, 0] * b[0, 0] * 1.0)
    if ti.static(a.n > _LARGEST_UNROLLED):
        return _eliminate_in_loops(a * unit, b * unit)
    return _eliminate_unrolled(a * unit, b * unit)


@ti.func
def _solve(A, b, dt=None):
    _need_square(A, "solve")
    ti.static_assert(b.n == A.n, f"solve() takes a vector of {A.n} for this matrix")
    left, right = ti.Matrix(A, dt), ti.Matrix([[x] for x in b] if b.ndim == 1 else b, dt)
    x = _eliminate(left, right)[0]
    return x[:, 0] if b.ndim == 1 else x


@ti.func
def determinant(self):
    _need_square(self, "determinant")
    if ti.static(self.n > _LARGEST_BY_COFACTORS):
        return _eliminate(self, ti.Matrix([[0]] * self.n))[1]
    return _determinant_of(self, tuple(range(self.n)), tuple(range(self.n)))


@ti.func
def inverse(self):
    _need_square(self, "inverse")
    if ti.static(self.n > _LARGEST_BY_COFACTORS):
        return _eliminate(self, identity(int, self.n))[0]
    each = ti.static(tuple(range(self.n)))
    adjugate = ti.Matrix([[_cofactor(self, each, each, j, i) for j in each] for i in each])
    return adjugate * (1 / sum(self[0, :] * adjugate[:, 0]))
