"""The loop that follows people across cameras."""

from collections.abc import Mapping
from math import inf
from typing import Any, Self

import numpy as np

from trackkit import columns as c
from trackkit.adaptation.trust import prior_moments
from trackkit.arrays import Floats, Image
from trackkit.defaults import DEFAULT_FPS
from trackkit.engine import checkpoint
from trackkit.engine.clock import Clock
from trackkit.engine.tracker import checked_fps
from trackkit.errors import InputError
from trackkit.files import PathLike
from trackkit.geometry.camera import Camera
from trackkit.jit import record, stack_records
from trackkit.motion.planar import VELOCITY
from trackkit.multicam import clustering, following, fusion, looks, witnesses
from trackkit.multicam import columns as m
from trackkit.multicam.constraint import CoordinateConstraint
from trackkit.multicam.handover import hand_over
from trackkit.multicam.people import People
from trackkit.multicam.rig import Rig
from trackkit.multicam.sightings import GAP_DEVIATION, MEAN_GAP, locate
from trackkit.multicam.step import Step, StepReader
from trackkit.part import describe, rebuild
from trackkit.table import TrackTable

MARGIN = np.array([-2, -2, 2, 2])  # metres around a field of view in which a chest may still show


class MultiCameraTracker:
    """Follows people over the floor that calibrated cameras share, with one ID for each.

    Args:
        cameras: by name, all in one ground frame.
        fps: steps a second; the time step when `update` gets no timestamp.
        area: x_min, y_min, x_max, y_max in metres. People outside it are not reported.
        appearance: use the detections' embeddings, or else the colours in the images.
        matching: "covariance" weighs a gap by each view's uncertainty; "constraint" is the
            cross-video paper's density of the plain distance.
        fusion: "covariance", the paper's "auxiliary_line", or the views' "mean".
        class_groups: lists of classes that may continue one another.
        min_score: fainter boxes are ignored.
        max_lost_seconds: how long someone unseen is looked for where they were heading.
        handover_seconds: how long they can still be known again by their looks.
        max_speed: the fastest they move, in metres a second. Raise it for runners.

    >>> door = Camera.from_angles(fov=50, tilt=30, height=4, image_size=(1280, 720))
    >>> rig = MultiCameraTracker({"door": door}, fps=4)
    >>> rig.update({"door": [[610, 190, 670, 360, 0.9]]}).ids.tolist()
    [1]
    """

    def __init__(
        self, cameras: Mapping[str, Camera], fps: float = DEFAULT_FPS, **settings: Any
    ) -> None:
        if not (isinstance(cameras, Mapping) and cameras):
            raise InputError('cameras must map each name to its Camera, as in {"door": camera}.')
        for name, camera in cameras.items():
            if not isinstance(camera, Camera):
                raise InputError(f"The camera {name!r} has no calibration: expected a Camera.")
        # An order of their own, so that neither the caller's order nor the names matter.
        names = sorted(cameras, key=lambda name: (cameras[name].projection, str(name)))
        self._rig = rig = Rig(names=names, cameras=[cameras[name] for name in names], **settings)
        self._reader = StepReader(rig)
        self._optics = stack_records([camera.optics for camera in rig.cameras])
        self._fields = np.array([camera.field() for camera in rig.cameras]) + MARGIN
        self._fusion = fusion.METHODS.index(rig.fusion)
        self._lines = fusion.auxiliary_lines(rig.cameras if rig.fusion == "auxiliary_line" else [])
        self._area = np.array(rig.area or (-inf, -inf, inf, inf))
        self._clock = Clock(checked_fps(fps))
        self._agility = (rig.max_speed / Rig.model_fields["max_speed"].default) ** 2
        self._settings = record(
            agility=self._agility,
            by_constraint=rig.matching == "constraint",
            min_score=rig.min_score,
            max_lost_seconds=rig.max_lost_seconds,
            max_speed=rig.max_speed,
            handover_seconds=rig.handover_seconds,
        )
        self.reset()

    @property
    def cameras(self) -> dict[str, Camera]:
        return dict(zip(self._rig.names, self._rig.cameras, strict=True))

    @property
    def fps(self) -> float:
        return self._clock.fps

    @property
    def constraint(self) -> CoordinateConstraint:
        """How far apart two views have placed one person lately: the paper's error model."""
        errors = self._people.memory["errors"]
        return CoordinateConstraint(mean=errors[MEAN_GAP], deviation=errors[GAP_DEVIATION])

    def update(
        self,
        detections: Mapping[str, Any],
        timestamp: float | Mapping[str, float] | None = None,
        images: Mapping[str, Image | None] | None = None,
    ) -> People:
        """Track one step. Leave out a camera that has no new frame; `[]` means it saw nobody.

        Args:
            detections: by camera, anything that `Tracker.update` takes.
            timestamp: seconds, for all or by camera. By default, 1 / fps after the last step.
            images: by camera, the BGR frames.
        """
        table, memory, settings = self._people, self._people.memory, self._settings
        step = self._reader.read(detections, timestamp, images, self._clock, memory["times"])
        gallery = self._gallery(step.embeddings)
        dt = self._clock.step_to(step.time)
        pause = self._clock.tick(dt, step.time)
        memory["times"][step.cameras] = step.times

        following.predict(table.data, dt, pause, settings)
        sightings, embeddings, odds = step.sightings, step.embeddings, memory["look_odds"]
        usable = gallery if embeddings.shape[1] else (0, 0, 0)
        clusters = self._cluster(step, usable, dt)
        following.identify(clusters, sightings, embeddings, table.data, usable, odds)
        table.reserve(
            len(table) + int(np.count_nonzero(clusters[:, m.VIEWS] * (clusters[:, m.PERSON] < 0)))
        )
        looked = np.bincount(step.cameras, minlength=len(self._optics))
        count = following.advance(
            table.buffer, len(table), clusters, sightings, looked, dt, self._agility
        )
        people = table.data = table.buffer[:count]
        if usable[1]:
            looks.learn(people, sightings, clusters, embeddings, gallery, memory["looks"], odds, dt)
        hand_over(people, gallery, odds, settings)
        patience = max(
            self._rig.handover_seconds if gallery[1] else 0.0, 2 * self._rig.max_lost_seconds
        )
        table.last_id = following.review(people, table.last_id, self._area, patience, settings)
        result = self._report(step, clusters)
        table.data = table.buffer[: following.drop_ended(people)]
        return result

    def reset(self) -> None:
        """Forget everything, as before a new recording. IDs start from 1 again."""
        self._clock, self._people = Clock(self.fps), TrackTable(m.PERSON_COLUMNS)
        count, paper = len(self._rig.names), CoordinateConstraint()
        self._people.memory = {
            "times": np.full(count, -inf),
            "errors": np.array([1.0, paper.mean, paper.deviation]),
            "rates": np.full((count, witnesses.CELLS, witnesses.CELLS), 0.9),
            "looks": np.array([prior_moments(), prior_moments()]),
            "look_odds": np.zeros((2, 2)),
        }

    def save(self, path: PathLike) -> None:
        """Write a checkpoint of the cameras, the settings and the state."""
        checkpoint.write(path, describe(self._rig), self._clock, self._people)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Carry on from a checkpoint."""
        stored = checkpoint.read(path)
        if stored.header.recipe.get("type") != Rig.__name__:
            raise InputError(f"{path} is the checkpoint of one camera's tracker; use Tracker.load.")
        settings = dict(rebuild(stored.header.recipe))
        cameras = dict(zip(settings.pop("names"), settings.pop("cameras"), strict=False))
        tracker = cls(cameras, stored.header.clock.fps, **settings)
        tracker._people, tracker._clock = stored.fill(tracker._people), stored.header.clock
        if not np.isin(tracker._people["last_camera"], range(len(cameras))).all():
            raise InputError(f"{path} is damaged: its column 'last_camera' is out of range.")
        return tracker

    def _gallery(self, embeddings: Floats) -> looks.Gallery:
        table, length = self._people, embeddings.shape[1]
        if length and looks.LOOKS not in table.layout:
            slots = min(len(self._optics), looks.MAX_SLOTS)
            table.add_columns({looks.LOOKS: (slots, looks.VECTOR + length)})
        column, (slots, width) = table.layout.get(looks.LOOKS, (0, (0, looks.VECTOR)))
        if length not in (0, width - looks.VECTOR):
            raise InputError(
                f"Embeddings had {width - looks.VECTOR} numbers each and now have {length}."
            )
        return column, slots, width - looks.VECTOR

    def _cluster(self, step: Step, gallery: looks.Gallery, dt: float) -> Floats:
        """Group the sightings by person. Cluster k is seeded by track k, if there is one."""
        people, memory, settings = self._people.data, self._people.memory, self._settings
        sightings, embeddings, errors = step.sightings, step.embeddings, memory["errors"]
        learnt = memory["look_odds"], errors, settings
        locate(sightings, self._optics, errors, settings)
        clusters = np.zeros((len(people) + len(sightings), m.CLUSTER_WIDTH))
        clustering.gather(sightings, step.bounds, embeddings, people, gallery, clusters, *learnt)
        count, pairs, costs = clustering.open_clusters(
            sightings, embeddings, clusters, len(people), *learnt
        )
        clusters = clusters[:count]
        clustering.merge(
            pairs[costs.argsort(kind="stable")], sightings, embeddings, clusters, *learnt
        )
        fusion.fuse(clusters, sightings, self._lines, self._fusion)
        views = step.bounds, step.cameras, self._optics, self._fields[step.cameras]
        witnesses.weigh(clusters, sightings, *views, memory["rates"], dt)
        fusion.fit_errors(clusters, sightings, errors)
        return clusters

    def _report(self, step: Step, clusters: Floats) -> People:
        people = self._people.data[:, : m.FIRST_XY]
        ids, is_reported = people[:, c.ID].astype(np.int64), people[:, c.REPORTED] > 0
        # NOBODY is -1, which picks the entry added at the end.
        of_people = np.append(np.where(is_reported, ids, -1), -1)
        of_clusters = np.append(of_people[clusters[:, m.PERSON].astype(np.int64)], -1)
        of_sightings = of_clusters[step.sightings[:, m.CLUSTER].astype(np.int64)]
        rows = people[is_reported][ids[is_reported].argsort()]
        bounds = step.bounds.tolist()
        return People(
            ids=rows[:, c.ID].astype(np.int64),
            xy=rows[:, c.GROUND_X : c.GROUND_Y + 1],
            velocity=rows[:, m.FILTER + VELOCITY : m.FILTER + VELOCITY + 2],
            scores=rows[:, c.SCORE],
            class_ids=rows[:, c.CLASS].astype(np.int64),
            ended_ids=ids[(people[:, c.STATUS] == c.ENDED) & (ids > 0)],
            detection_ids={
                name: of_sightings[bounds[k] : bounds[k + 1]] for k, name in enumerate(step.names)
            },
        )
