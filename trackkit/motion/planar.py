"""A constant-velocity Kalman filter of two coordinates.

A box is two such filters (centre and size) and a ground point is one. Nothing couples centre
with size, so this equals the usual 8 x 8 filter while inverting only 2 x 2 matrices. The
covariance is kept as the blocks [[pp, pv], [pv', vv]] of position and velocity.
"""

from trackkit.core.arrays import Floats
from trackkit.core.jit import inline
from trackkit.geometry.matrix2 import (
    Matrix,
    Vector,
    add,
    apply,
    diagonal,
    inverse,
    multiply,
    shift,
    transpose,
)

# Where each piece starts in a filter's state. Symmetric matrices keep xx, xy, yy.
POSITION, VELOCITY, PP, PV, VV, DETECTOR_VARIANCE = 0, 2, 4, 7, 11, 14
SIZE = 16

ZERO = (0.0, 0.0, 0.0, 0.0)


@inline
def vector_at(state: Floats, at: int) -> Vector:
    return state[at], state[at + 1]


@inline
def put_vector(state: Floats, at: int, vector: Vector) -> None:
    state[at], state[at + 1] = vector


@inline
def symmetric_at(state: Floats, at: int) -> Matrix:
    return state[at], state[at + 1], state[at + 1], state[at + 2]


@inline
def _load(state: Floats) -> tuple[Vector, Vector, Matrix, Matrix, Matrix]:
    pv = state[PV], state[PV + 1], state[PV + 2], state[PV + 3]
    position, velocity = vector_at(state, POSITION), vector_at(state, VELOCITY)
    return position, velocity, symmetric_at(state, PP), pv, symmetric_at(state, VV)


@inline
def _store(
    state: Floats, position: Vector, velocity: Vector, pp: Matrix, pv: Matrix, vv: Matrix
) -> None:
    put_vector(state, POSITION, position)
    put_vector(state, VELOCITY, velocity)
    state[PP], state[PP + 1], _, state[PP + 2] = pp
    state[PV], state[PV + 1], state[PV + 2], state[PV + 3] = pv
    state[VV], state[VV + 1], _, state[VV + 2] = vv


@inline
def start(state: Floats, position: Vector, pp: Matrix, vv: Matrix) -> None:
    _store(state, position, (0.0, 0.0), pp, ZERO, vv)


@inline
def predict(
    state: Floats, dt: float, drift: Vector, process_noise: Vector, integrate: bool
) -> None:
    """Advance by dt. `drift` and `process_noise` are the variances that position and velocity
    gain in one unit of time; with `integrate`, the second also reaches the position."""
    position, velocity, pp, pv, vv = _load(state)
    pp = add(add(pp, add(pv, transpose(pv), 1.0), dt), vv, dt * dt)
    pv = add(pv, vv, dt)
    pp = add(pp, diagonal(drift), dt)
    vv = add(vv, diagonal(process_noise), dt)
    if integrate:
        pp = add(pp, diagonal(process_noise), dt * dt * dt / 3.0)
        pv = add(pv, diagonal(process_noise), dt * dt / 2.0)
    _store(state, shift(position, velocity, dt), velocity, pp, pv, vv)


@inline
def innovation_covariance(state: Floats, noise: float, extra: Matrix) -> Matrix:
    """Of a detection that has `noise` times the usual variance, plus a covariance of its own."""
    usual = diagonal(vector_at(state, DETECTOR_VARIANCE))
    return add(add(symmetric_at(state, PP), usual, noise), extra, 1.0)


@inline
def squared_distance(state: Floats, measured: Vector, covariance: Matrix) -> float:
    """Squared Mahalanobis distance from the predicted position."""
    residual = shift(measured, vector_at(state, POSITION), -1.0)
    weighted = apply(inverse(covariance), residual)
    return residual[0] * weighted[0] + residual[1] * weighted[1]


@inline
def correct(state: Floats, measured: Vector, covariance: Matrix) -> None:
    """Take in a measured position, given its innovation covariance."""
    position, velocity, pp, pv, vv = _load(state)
    precision = inverse(covariance)
    position_gain, velocity_gain = multiply(pp, precision), multiply(transpose(pv), precision)
    residual = shift(measured, position, -1.0)
    _store(
        state,
        shift(position, apply(position_gain, residual), 1.0),
        shift(velocity, apply(velocity_gain, residual), 1.0),
        add(pp, multiply(position_gain, pp), -1.0),
        add(pv, multiply(position_gain, pv), -1.0),
        add(vv, multiply(velocity_gain, pv), -1.0),
    )


@inline
def transform(state: Floats, linear: Matrix, offset: Vector) -> None:
    """Change coordinates to linear x + offset."""
    position, velocity, pp, pv, vv = _load(state)
    back = transpose(linear)
    _store(
        state,
        shift(apply(linear, position), offset, 1.0),
        apply(linear, velocity),
        multiply(multiply(linear, pp), back),
        multiply(multiply(linear, pv), back),
        multiply(multiply(linear, vv), back),
    )
