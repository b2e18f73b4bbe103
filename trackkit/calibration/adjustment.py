"""Bundle adjustment: the cameras that best explain the heads and feet that they see together.

Levenberg-Marquardt with a Cauchy loss. Each sample's person is eliminated by a Schur complement,
so the equations grow with the cameras alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from trackkit.calibration import model as m
from trackkit.calibration.known import Misfit
from trackkit.calibration.matching import Walks, thinned
from trackkit.calibration.model import CameraModel
from trackkit.calibration.results import SIGMAS, Estimate, Mounting
from trackkit.calibration.tracklets import TICK, Tracklets
from trackkit.core.arrays import Floats, Ints

BOX_NOISE = np.array([0.02, 0.015, 0.025])  # of its middle, top and bottom, in box heights
STATURE_SPREAD = 0.05  # of a person's logarithm
FREE_STATURE = 0.3  # the spread of the mean's logarithm, where it does not set the scale
CAUCHY_SCALE = 2.0  # standard deviations
MAX_SAMPLES = 250  # of one or two views
# A detector errs alike for seconds on end, and in some ways for ever.
INDEPENDENT_SECONDS, MAX_INDEPENDENT = 3.0, 100
STEP, SLOPE_SECONDS = 1e-5, 0.25  # of the finite differences
OWN, BODY = len(m.CAMERA_SPREADS), len(m.BODY_PRIORS)


@dataclass(frozen=True)
class Observations:
    """Samples of people in one view, or of the same people in two."""

    views: list[int]
    tracklets: list[Ints]  # for each of those
    times: Floats  # by the site's clock
    people: Floats  # (N, 3) x, y and stature
    weight: float  # what a sample is worth, in independent ones

    @classmethod
    def of(cls, walks: dict[int, Walks], stature: float, offset: float = 0.0) -> "Observations":
        """The first view's samples say where and when, with `offset` added to their times."""
        first = next(iter(walks.values()))
        rows = thinned(len(first), MAX_SAMPLES)
        xy = first.xy[rows]
        people = np.column_stack([xy.real, xy.imag, np.full(len(rows), stature)])
        worth = 1 / (INDEPENDENT_SECONDS / TICK / len(first) + 1 / MAX_INDEPENDENT)
        tracklets = [each.tracklets[rows] for each in walks.values()]
        return cls(
            list(walks), tracklets, TICK * first.ticks[rows] + offset, people, worth / len(rows)
        )


@dataclass
class Bundle:
    """The unknowns of every view in turn, then those of the bodies, with their priors."""

    tracklets: Sequence[Tracklets]
    models: list[CameraModel]
    stature: float
    constraints: list[tuple[int, Misfit]] = field(default_factory=list)

    def __post_init__(self) -> None:
        means, spreads = np.array(list(m.BODY_PRIORS.values())).T
        self.unknowns = np.concatenate([*(each.usual() for each in self.models), means])
        self.means = self.unknowns.copy()
        self.spreads = np.r_[np.tile(list(m.CAMERA_SPREADS.values()), len(self.models)), spreads]
        self.covariance = np.diag(self.spreads**2)
        self._assumed_spreads, self.spreads[m.ASSUMED] = self.spreads[m.ASSUMED], STEP
        self.noise = 1.0  # times BOX_NOISE

    @staticmethod
    def columns(view: int) -> Ints:
        return OWN * view + np.arange(OWN)

    def of(self, view: int) -> Floats:
        """One view's unknowns, which may be written to."""
        return self.unknowns[OWN * view : OWN * (view + 1)]

    def hold(self, view: int, *unknowns: int) -> None:
        """Keep these as they are."""
        columns = self.columns(view)[list(unknowns)]
        self.means[columns], self.spreads[columns] = self.unknowns[columns], STEP

    def free_stature(self) -> None:
        """For when something else sets the scale."""
        self.spreads[m.LOG_STATURE] = FREE_STATURE

    def estimate(self, column: int, meaning: Callable[[Any], Any] = np.asarray) -> Estimate:
        """Of an unknown, or of this function of it."""
        value, spread = self.unknowns[column], self.covariance[column, column] ** 0.5
        middle, *ends = meaning(value + SIGMAS * spread * np.array([0, -1, 1]))
        return Estimate(float(middle), float(np.ptp(ends)) / 2)

    def mounting(self, view: int) -> Mounting:
        own = self.columns(view)
        return Mounting(
            self.estimate(own[m.LOG_FOCAL], lambda v: 2 * np.degrees(np.arctan(0.5 / np.exp(v)))),
            self.estimate(own[m.TILT]),
            self.estimate(own[m.ROLL]),
            self.estimate(own[m.LOG_HEIGHT], np.exp),
        )

    def adjust(self, observed: list[Observations], rounds: int) -> None:
        """Improve the unknowns, and estimate their covariance."""
        damping = 1e-4
        for _ in range(rounds):
            errors = [self._errors(each, self.unknowns) for each in observed]
            self.noise = _noise(errors, observed) or self.noise
            cost = self._cost(errors, observed, self.unknowns)
            hessian, gradient, eliminated = self._normal_equations(observed)
            self.covariance = np.linalg.inv(hessian)
            follows = self.covariance[:, m.ASSUMED] / STEP**2 * self._assumed_spreads
            self.covariance += follows @ follows.T
            while damping < 1e3:
                change = -np.linalg.solve(hessian + damping * np.diag(hessian.diagonal()), gradient)
                unknowns = self.unknowns + change
                moved = [
                    replace(
                        each,
                        people=each.people
                        - absorbed @ np.append(change[columns], 1) / (1 + damping),
                    )
                    for each, (columns, absorbed) in zip(observed, eliminated, strict=True)
                ]
                errors = [self._errors(each, unknowns) for each in moved]
                if (gain := cost - self._cost(errors, moved, unknowns)) > 0:
                    self.unknowns, observed, damping = unknowns, moved, damping / 30
                    break
                damping = max(30 * damping, 1e-4)
            if not gain > 0.02:
                return

    def _errors(self, seen: Observations, unknowns: Floats, nudged: bool = False) -> Any:
        """(N, 3 views + 1), in BOX_NOISE. If `nudged`, also for a step in each unknown in turn."""
        count = OWN + BODY + 3
        nudges = STEP * np.eye(count + 1, count, -1) if nudged else np.zeros((1, count))
        body, people = unknowns[-BODY:] + nudges[:, OWN:-3], seen.people + nudges[:, None, -3:]
        errors = []
        for view, tracklets in zip(seen.views, seen.tracklets, strict=True):
            own = unknowns[self.columns(view)]
            times = seen.times - own[m.OFFSET] + SLOPE_SECONDS * np.array([[0], [-1], [1]])
            boxes = self.tracklets[view].boxes_at(tracklets, times[: 1 + 2 * nudged])
            edges = np.stack([boxes[..., ::2].mean(axis=-1), boxes[..., 1], boxes[..., 3]], axis=-1)
            error = self.models[view].boxes(own + nudges[:, :OWN], body, people) - edges[0]
            if nudged:  # the slope over a longer time, which the boxes' jitter does not swamp
                error[1 + m.OFFSET] += STEP * (edges[2] - edges[1]) / (2 * SLOPE_SECONDS)
            errors.append(np.nan_to_num(error / BOX_NOISE / (edges[0, :, 2:] - edges[0, :, 1:2])))
        statures = people[..., 2:] / (self.stature * np.exp(body[:, m.LOG_STATURE, None, None]))
        errors.append((statures - 1) / STATURE_SPREAD)
        return errors if nudged else np.hstack([each[0] for each in errors])

    def _deviations(self, seen: Observations) -> Floats:
        return np.array([self.noise] * 3 * len(seen.views) + [1.0])

    def _cost(self, errors: list[Floats], observed: list[Observations], unknowns: Floats) -> float:
        cost = np.sum(((unknowns - self.means) / self.spreads) ** 2)
        for view, misfit in self.constraints:
            cost += np.sum(misfit(unknowns[None, self.columns(view)]) ** 2)
        for error, seen in zip(errors, observed, strict=True):
            squares = (error / self._deviations(seen) / CAUCHY_SCALE) ** 2
            cost += seen.weight * CAUCHY_SCALE**2 * np.log1p(squares).sum()
        return float(cost)

    def _normal_equations(
        self, observed: list[Observations]
    ) -> tuple[Floats, Floats, list[tuple[Ints, Any]]]:
        """Also, for each of `observed`, its unknowns and how its people follow a change in them."""
        hessian = np.diag(self.spreads**-2.0)
        gradient, eliminated = hessian @ (self.unknowns - self.means), []

        def add(columns: Ints, slopes: Floats, errors: Floats) -> None:
            hessian[np.ix_(columns, columns)] += slopes.T @ slopes
            gradient[columns] += slopes.T @ errors

        for view, misfit in self.constraints:
            errors = misfit(self.of(view) + STEP * np.eye(OWN + 1, OWN, -1))
            add(self.columns(view), (errors[1:] - errors[0]).T / STEP, errors[0])
        for seen in observed:
            columns = np.concatenate([*map(self.columns, seen.views), np.arange(-BODY, 0)])
            by_person, system = np.split(self._linearized(seen), [3], axis=-1)
            absorbed = np.linalg.solve(by_person.mT @ by_person + 1e-9 * np.eye(3), by_person.mT)
            absorbed = absorbed @ system
            left = np.sqrt(seen.weight) * (system - by_person @ absorbed)
            add(columns, left[..., :-1].reshape(-1, len(columns)), left[..., -1].ravel())
            eliminated.append((columns, absorbed))
        return hessian, gradient, eliminated

    def _linearized(self, seen: Observations) -> Floats:
        """(N, errors, columns), weighted for the loss. The columns are the slopes by the person,
        by each view's unknowns and by the body's, and last the error itself."""
        parts = self._errors(seen, self.unknowns, nudged=True)
        errors = np.concatenate(parts, axis=-1) / self._deviations(seen)
        slopes = np.moveaxis(errors[1:] - errors[0], 0, -1) / STEP
        owner = np.arange(errors.shape[-1])[:, None] // 3
        by_view = [slopes[..., :OWN] * (owner == k) for k in range(len(seen.views))]
        system = [slopes[..., -3:], *by_view, slopes[..., OWN:-3], errors[0, ..., None]]
        weights = (1 + (errors[0, ..., None] / CAUCHY_SCALE) ** 2) ** -0.5
        return np.asarray(weights * np.concatenate(system, axis=-1))


def _noise(errors: list[Floats], observed: list[Observations]) -> float:
    """From the samples in two views, whose person takes up about half of the six errors."""
    shared = [e[:, :-1] for e, seen in zip(errors, observed, strict=True) if len(seen.views) > 1]
    return max(1.48 * 2**0.5 * float(np.median(np.abs(np.vstack(shared)))), 0.5) if shared else 0
