"""From each view's tracklets to cameras on one floor and one clock."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, combinations
from math import nan
from typing import Any

import numpy as np

from trackkit.calibration import checks
from trackkit.calibration import model as m
from trackkit.calibration.adjustment import Bundle, Observations
from trackkit.calibration.known import (
    Known,
    floor_misfit,
    floor_points,
    mirrored_like,
)
from trackkit.calibration.links import Link, best_link
from trackkit.calibration.matching import Walks, matched, overlap
from trackkit.calibration.model import CameraModel
from trackkit.calibration.results import Estimate, PlacedCamera, RigCalibration
from trackkit.calibration.scaling import set_scale
from trackkit.calibration.tracklets import TICK, Tracklets
from trackkit.core.arrays import Floats
from trackkit.core.defaults import MAX_OFFSET, STATURE
from trackkit.core.errors import InputError
from trackkit.data.trajectories import Paths
from trackkit.geometry.camera import Camera
from trackkit.geometry.fitting import kabsch
from trackkit.geometry.self_calibration import fit_heights

MIN_EVIDENCE, MIN_SHARE = 12.0, 0.3  # of a link
MAX_CLOCK_MISFIT = 1.0  # seconds, around a loop of links
GATES = 1.0, 0.8, 0.8  # metres, in each round of matching and adjusting
MIN_SHARED = 20  # samples, for two views to be adjusted on them
MISFIT = (
    "No ordinary camera fits what it sees. Is it mirrored, stretched, a fisheye or looking "
    "straight down, or is its `image_size` wrong?"
)
ADVICE = (
    "Views must overlap by a few metres, with people walking there for a minute or so, "
    "and their clocks must be within --max-offset."
)


def solve_rig(
    views: Mapping[str, Tracklets],
    anchors: Mapping[str, Camera] | None = None,
    known: Sequence[Known] = (),
    stature: float = STATURE,
    max_offset: float = MAX_OFFSET,
) -> RigCalibration:
    """`anchors` are calibrated already. `max_offset` is the most that two clocks differ by."""
    anchors, misfits = dict(anchors or {}), dict[str, str]()
    while True:
        kept = {name: each for name, each in views.items() if name not in misfits}
        solver = _Solver(kept, anchors, known, stature)
        rig = solver.solve(max_offset, misfits)
        if (worst := solver.worst_misfit()) is None:
            return rig
        if worst in anchors:
            raise InputError(
                f"The calibration of {worst!r} does not fit the people that the others see. Has it "
                "moved, or is it on another floor than the other calibrations?"
            )
        misfits[worst] = MISFIT


class _Solver:
    """Views go by number. It works on a floor whose x, y and z are right-handed, with z up."""

    def __init__(
        self,
        views: Mapping[str, Tracklets],
        anchors: Mapping[str, Camera],
        known: Sequence[Known],
        stature: float,
    ) -> None:
        self.names, self.tracklets = list(views), list(views.values())
        self.given, self.known = anchors, known
        self.anchors = {self.names.index(k): mirrored_like(v, v) for k, v in anchors.items()}
        models = [CameraModel(each.image_size) for each in self.tracklets]
        self.bundle = Bundle(self.tracklets, models, stature)
        self.reasons: dict[str, str] = {}  # for leaving a view out
        self.links: dict[tuple[int, int], Link] = {}
        self.roots: list[int] = []  # the views whose clocks are kept
        self.placements: dict[int, tuple[complex, complex]] = {}  # from its floor to the site's
        self.first_walks: dict[int, Walks] = {}  # each on its own floor, by its own clock
        for view in range(len(views)):
            try:
                self._begin(view)
            except InputError as error:
                self.reasons[self.names[view]] = str(error)
                self.anchors.pop(view, None)
        if anchors and not self.anchors:
            name = next(iter(anchors))
            raise InputError(f"{name!r} cannot anchor the others. {self.reasons[name]}")

    def solve(self, max_offset: float, left_out: Mapping[str, str]) -> RigCalibration:
        """`left_out` are the views that it was not given, with the reasons."""
        links = self.links
        self.reasons |= left_out
        for a, b in combinations(self.first_walks, 2):
            link = best_link(self.first_walks[a], self.first_walks[b], max_offset + 2 * TICK)
            if link and link.evidence >= MIN_EVIDENCE and link.share >= MIN_SHARE:
                links[a, b] = link
        placed = self.placed = self._place(links)
        if self.anchors:
            self.bundle.free_stature()
        self.bundle.adjust(self._linked(links, placed) + self._singly(self._walks(placed)), 30)
        if self.known:
            set_scale(self.bundle, self.known, {self.names[view]: view for view in placed})
            self.bundle.free_stature()
        for gate in GATES:
            walks = self._walks(placed)
            pairs = _pairs(walks, gate)
            observed = [Observations.of(pair, self.bundle.stature) for pair in pairs]
            self.bundle.adjust(observed + self._singly(walks), 8)
        return self._result(placed)

    def worst_misfit(self) -> str | None:
        view = checks.worst_misfit(self.bundle, self.links, self._walks(self.placed), self.anchors)
        return None if view is None else self.names[view]

    def _begin(self, view: int) -> None:
        """A first camera from people's heights, with its own floor unless it is an anchor."""
        bundle, own, anchor = self.bundle, self.bundle.of(view), self.anchors.get(view)
        if not len(self.tracklets[view].times):
            raise InputError("Nobody walks through it, in view from head to foot.")
        samples = self.tracklets[view].sampled()
        if anchor and anchor.knows_heights:
            bundle.models[view] = bundle.models[view].anchored(anchor)
            own[[m.X, m.Y]] = anchor.position[:2]
            bundle.hold(view, *range(m.OFFSET))
        else:
            fit = fit_heights(self.tracklets[view].xyxy, bundle.models[view].image_size)
            height = fit.height * self.bundle.stature / STATURE
            own[[m.TILT, m.ROLL, m.LOG_HEIGHT]] = fit.tilt, fit.roll, np.log(height)
        if anchor and not anchor.knows_heights:
            pixels, points = floor_points(anchor)
            self._move(view, self._camera(view).to_ground(pixels) @ (1, 1j), points @ (1, 1j))
            bundle.constraints.append((view, floor_misfit(anchor, bundle.models[view])))
        self.first_walks[view] = Walks.through(self._camera(view), samples)

    def _camera(self, view: int) -> Camera:
        return self.bundle.models[view].camera(self.bundle.of(view))

    def _offset(self, view: int) -> float:
        return float(self.bundle.of(view)[m.OFFSET])

    def _move(self, view: int, source: Any, target: Any) -> tuple[complex, complex]:
        """Turn and shift a camera so that these of its points go there."""
        rotation, (x, y) = kabsch(*(np.column_stack([z.real, z.imag]) for z in (source, target)))
        move = complex(*rotation[:, 0]), complex(x, y)
        _apply(self.bundle.of(view), *move)
        return move

    def _on_site(self, view: int, walks: Walks) -> Walks:
        turn, shift = self.placements.get(view, (1, 0))
        return Walks(walks.ticks, walks.tracklets, turn * walks.xy + shift, turn * walks.velocity)

    def _place(self, links: dict[tuple[int, int], Link]) -> list[int]:
        """Those that the anchors reach, or else the largest group, along their best links."""
        groups = [_grown(view, links) for view in self.anchors or self.first_walks]
        if not self.anchors:
            groups = [max(groups, key=len, default={})]
        if len(set().union(*groups)) < 2:
            which = "calibrated camera and another" if self.anchors else "two cameras"
            reasons = [f" {name}: {why}" for name, why in self.reasons.items()]
            raise InputError(
                f"No {which} were found to see the same people. {ADVICE}" + "".join(reasons)
            )
        placed: list[int] = []
        for view, parent in chain.from_iterable(group.items() for group in groups):
            if view in placed:
                continue
            placed.append(view)
            if parent is None:
                self.roots.append(view)
                self.bundle.hold(view, m.OFFSET, *(() if self.anchors else (m.X, m.Y, m.YAW)))
                continue
            link = links[view, parent] if view < parent else links[parent, view].reversed()
            self.bundle.of(view)[m.OFFSET] = self._offset(parent) + link.offset
            if view not in self.anchors:
                theirs = self._on_site(parent, link.theirs)
                self.placements[view] = self._move(view, link.ours.xy, theirs.xy)
        return sorted(placed)

    def _linked(self, links: dict[tuple[int, int], Link], placed: list[int]) -> list[Observations]:
        """From every link that agrees with the clocks, and not only those of the tree."""
        return [
            Observations.of(
                {a: self._on_site(a, link.ours), b: link.theirs},
                self.bundle.stature,
                self._offset(a),
            )
            for (a, b), link in links.items()
            if a in placed
            and abs(self._offset(a) - self._offset(b) - link.offset) < MAX_CLOCK_MISFIT
        ]

    def _walks(self, placed: list[int]) -> dict[int, Walks]:
        samples = {view: self.tracklets[view].sampled(self._offset(view)) for view in placed}
        return {view: Walks.through(self._camera(view), each) for view, each in samples.items()}

    def _singly(self, walks: dict[int, Walks]) -> list[Observations]:
        """People's heights tell of a camera even where no other sees them."""
        return [
            Observations.of({k: each}, self.bundle.stature)
            for k, each in walks.items()
            if len(each)
        ]

    def _result(self, placed: list[int]) -> RigCalibration:
        if not self.anchors:
            self._square_up(placed)
        walks, cameras = self._walks(placed), {}
        pairs = _pairs(walks, GATES[-1])
        for view in placed:
            shared = [pair for pair in pairs if view in pair]
            if shared or view in self.anchors:
                cameras[self.names[view]] = self._described(view, walks[view], shared)
        for name in self.given.keys() & self.reasons.keys():  # it saw too few people to be checked
            nobody = Paths.from_rows([])
            cameras[name] = PlacedCamera(self.given[name], None, Estimate(0, 0), 0, nan, nobody)
        cameras = {name: cameras[name] for name in self.names if name in cameras}
        left_out = {k: v for k, v in self.reasons.items() if k not in cameras}
        for view, name in enumerate(self.names):
            if name not in cameras.keys() | left_out.keys():
                group = [
                    self.names[k] for k in _grown(view, self.links) if k != view and k not in placed
                ]
                apart = f" It and {', '.join(group)} can be a rig of their own." if group else ""
                left_out[name] = f"It shares too little with the others.{apart} {ADVICE}"
        return RigCalibration(
            cameras,
            left_out,
            self.bundle.estimate(m.LOG_STATURE, lambda v: self.bundle.stature * np.exp(v)),
        )

    def _square_up(self, placed: list[int]) -> None:
        """The x axis along the paths' longer side, and the origin at their corner."""
        xy = np.concatenate([each.xy for each in self._walks(placed).values()])
        turn = np.exp(-0.5j * np.angle(np.mean((xy - xy.mean()) ** 2)))
        corner = complex(*np.percentile([(turn * xy).real, (turn * xy).imag], 1, axis=1))
        for view in placed:
            _apply(self.bundle.of(view), turn, -corner)

    def _described(self, view: int, walks: Walks, shared: list[dict[int, Walks]]) -> PlacedCamera:
        camera, columns, name = self._camera(view), Bundle.columns(view), self.names[view]
        xy = walks.xy
        if anchor := next(iter(self.given.values()), None):
            camera, xy = mirrored_like(camera, anchor), xy if anchor.handedness > 0 else xy.conj()
        gaps = [np.abs(np.subtract(*(each.xy for each in pair.values()))) for pair in shared]
        samples = {
            key
            for pair in shared
            for key in zip(pair[view].ticks, pair[view].tracklets, strict=True)
        }
        # Boxes are interpolated between frames, and that errs by a part of one.
        offset = self.bundle.estimate(columns[m.OFFSET])
        if view not in self.roots:
            offset = replace(offset, error=max(offset.error, self.tracklets[view].step / 2))
        paths = Paths(walks.ticks, walks.tracklets, np.column_stack([xy.real, xy.imag]))
        is_kept = self.bundle.models[view].fixed is not None
        return PlacedCamera(
            self.given[name] if is_kept else camera,
            None if is_kept else self.bundle.mounting(view),
            offset,
            TICK * len(samples),
            float(np.median(np.concatenate(gaps))) if gaps else nan,
            paths[walks.ticks.argsort()],
        )


def _apply(own: Floats, turn: complex, shift: complex) -> None:
    position = turn * complex(own[m.X], own[m.Y]) + shift
    own[[m.X, m.Y, m.YAW]] = position.real, position.imag, own[m.YAW] + np.angle(turn, deg=True)


def _grown(root: int, links: dict[tuple[int, int], Link]) -> dict[int, int | None]:
    """Prim's maximum spanning tree: each view that is reached, in order, and from which."""
    parents: dict[int, int | None] = {root: None}
    while across := [pair for pair in links if (pair[0] in parents) != (pair[1] in parents)]:
        a, b = max(across, key=lambda pair: links[pair].evidence * links[pair].share)
        parents |= {b: a} if a in parents else {a: b}
    return parents


def _pairs(walks: dict[int, Walks], gate: float) -> list[dict[int, Walks]]:
    """For each two views that share enough, their samples of the same people."""
    pairs = (
        dict(zip((a, b), matched(walks[a], walks[b], gate), strict=True))
        for a, b in combinations(walks, 2)
        if overlap(walks[a], walks[b])
    )
    return [pair for pair in pairs if min(map(len, pair.values())) >= MIN_SHARED]
