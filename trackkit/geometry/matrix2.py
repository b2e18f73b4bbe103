"""2 x 2 algebra on tuples, which kernels keep in registers."""

from trackkit.core.jit import inline

Vector = tuple[float, float]
Matrix = tuple[float, float, float, float]  # row by row


@inline
def diagonal(v: Vector) -> Matrix:
    return v[0], 0.0, 0.0, v[1]


@inline
def transpose(m: Matrix) -> Matrix:
    return m[0], m[2], m[1], m[3]


@inline
def add(a: Matrix, b: Matrix, times: float) -> Matrix:
    """a + times b."""
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2], a[3] + times * b[3]


@inline
def multiply(a: Matrix, b: Matrix) -> Matrix:
    return (
        a[0] * b[0] + a[1] * b[2],
        a[0] * b[1] + a[1] * b[3],
        a[2] * b[0] + a[3] * b[2],
        a[2] * b[1] + a[3] * b[3],
    )


@inline
def inverse(m: Matrix) -> Matrix:
    scale = 1.0 / (m[0] * m[3] - m[1] * m[2])
    return m[3] * scale, -m[1] * scale, -m[2] * scale, m[0] * scale


@inline
def apply(m: Matrix, v: Vector) -> Vector:
    return m[0] * v[0] + m[1] * v[1], m[2] * v[0] + m[3] * v[1]


@inline
def shift(a: Vector, b: Vector, times: float) -> Vector:
    """a + times b."""
    return a[0] + times * b[0], a[1] + times * b[1]
