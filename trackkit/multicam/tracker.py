"""The tracker of several cameras: the loop, fed with one step's views at a time."""

from collections.abc import Mapping, Sequence
from math import inf
from pathlib import Path
from typing import Any, Self

import numpy as np

from trackkit.association import terms
from trackkit.association.stage import Stage
from trackkit.core import columns as c
from trackkit.core.arrays import Image
from trackkit.core.component import Component, Interlude
from trackkit.core.defaults import DEFAULT_FPS
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.core.part import called, describe, rebuild
from trackkit.core.table import Table, TrackTable, width_of
from trackkit.data.tracks import People
from trackkit.engine import checkpoint
from trackkit.engine.intake import align_user_data
from trackkit.engine.lifecycle import Lifecycle
from trackkit.engine.loop import Loop
from trackkit.engine.recipe import Recipe
from trackkit.geometry.camera import Camera
from trackkit.motion.kalman import Kalman
from trackkit.multicam import columns as m
from trackkit.multicam.agreement import Agreement
from trackkit.multicam.alignment import GAP_HISTOGRAMS, IS_MISALIGNED
from trackkit.multicam.clustering import Clustering
from trackkit.multicam.constraint import CoordinateConstraint
from trackkit.multicam.fusion import Fusion
from trackkit.multicam.intake import SiteIntake
from trackkit.multicam.migration import migrate_from_1
from trackkit.multicam.projection import GAP_DEVIATION, MEAN_GAP, VIEW_ERRORS, Projection
from trackkit.multicam.recipe import across_cameras
from trackkit.multicam.rig import Rig, SiteFrame, Views

ESSENTIAL_PARTS = [Projection, Clustering, Fusion]
BOX_COSTS = terms.IoU, terms.CentreDistance, terms.SizeChange, terms.Heading


class MultiCameraTracker(Loop):
    """Follows people over the floor that calibrated cameras share, with one ID for each.

    Args:
        cameras: by name, all in one ground frame.
        fps: steps a second; the time step when `update` gets no timestamp.
        area: x_min, y_min, x_max, y_max in metres. People outside it are not reported.
        recipe: a `Recipe` or its TOML file, in place of the settings below.
        stages: match tracks with the fused detections, in place of the recipe's.
        lifecycle: in place of the recipe's.
        components: each replaces the recipe's one of its kind, or else is added after them.
        **settings: of the default recipe.

    Keyword Args:
        appearance: use the detections' embeddings, or else the colours in the images.
        matching: "covariance" weighs a gap by each view's uncertainty; "constraint" is the
            cross-video paper's density of the plain distance.
        fusion: "covariance", the paper's "auxiliary_line", or the views' "mean".
        class_groups: lists of classes that may continue one another.
        min_score: fainter boxes are ignored.
        max_lost_seconds: how long someone unseen is looked for where they were heading.
        handover_seconds: how long they can still be known again by their appearance.
        max_speed: the fastest they move, in metres a second. Raise it for runners.

    >>> door = Camera.from_angles(fov=50, tilt=30, height=4, image_size=(1280, 720))
    >>> rig = MultiCameraTracker({"door": door}, fps=4)
    >>> rig.update({"door": [[610, 190, 670, 360, 0.9]]}).ids.tolist()
    [1]
    """

    _track_layout, _detection_layout = m.TRACK_COLUMNS, m.FUSED_COLUMNS

    def __init__(
        self,
        cameras: Mapping[str, Camera],
        fps: float = DEFAULT_FPS,
        *,
        area: Any = None,
        recipe: Recipe | PathLike | None = None,
        stages: Sequence[Stage | Interlude] | None = None,
        lifecycle: Lifecycle | None = None,
        components: Sequence[Component] = (),
        **settings: Any,
    ) -> None:
        if not (isinstance(cameras, Mapping) and cameras):
            raise InputError('cameras must map each name to its Camera, as in {"door": camera}.')
        for name, camera in cameras.items():
            if not isinstance(camera, Camera):
                raise InputError(f"The camera {name!r} has no calibration: expected a Camera.")
        # An order of their own, so that neither the caller's order nor the names matter.
        names = sorted(cameras, key=lambda name: (cameras[name].projection, str(name)))
        self._rig = Rig(names=names, cameras=[cameras[name] for name in names], area=area)
        recipe = _with_components(_base_recipe(recipe, settings), components)
        recipe = recipe.replace(
            stages=recipe.stages if stages is None else stages,
            lifecycle=lifecycle or recipe.lifecycle,
        )
        super().__init__(_checked(recipe), fps)
        self._intake = SiteIntake(self._rig, recipe.class_groups, self._column_names)
        self._fused_width = width_of(self._detection_layout)

    @property
    def cameras(self) -> dict[str, Camera]:
        return dict(zip(self._rig.names, self._rig.cameras, strict=True))

    @property
    def area(self) -> tuple[float, float, float, float] | None:
        return self._rig.area

    @property
    def constraint(self) -> CoordinateConstraint:
        """How far apart two views have placed one person lately: the paper's error model."""
        errors = self._tracks.memory[VIEW_ERRORS]
        return CoordinateConstraint(mean=errors[MEAN_GAP], deviation=errors[GAP_DEVIATION])

    @property
    def agreement(self) -> Agreement | None:
        """How far apart each two cameras have placed people; None without `Alignment`."""
        gaps = self._tracks.memory.get(GAP_HISTOGRAMS)
        return None if gaps is None else Agreement(self._rig.names, self._rig.pairs, gaps.copy())

    @property
    def misaligned(self) -> list[str]:
        """The cameras that are ignored for now, as they agree with no other."""
        flags = self._tracks.memory.get(IS_MISALIGNED, ())
        return sorted(self._rig.names[k] for k in np.flatnonzero(flags).tolist())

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
        times = self._tracks.memory["times"]
        views = self._intake.read(detections, timestamp, images, self._clock, times)
        frame = self._frame(views)
        tracks = self._step(frame, views.time, has_appearance=True)
        times[views.cameras] = views.times
        # A box in no cluster has -1 for one, which picks the entry added at the end.
        ids = np.append(frame.detections.data[:, c.ID], -1).astype(np.int64)
        ids, bounds = ids[views.boxes.data[:, m.CLUSTER].astype(np.int64)], views.bounds.tolist()
        by_camera = {name: ids[bounds[k] : bounds[k + 1]] for k, name in enumerate(views.names)}
        return People(tracks, by_camera)

    def predict(self, timestamp: float | Mapping[str, float] | None = None) -> People:
        """Where the last step's people should be at a later time. It changes nothing."""
        if isinstance(timestamp, Mapping):
            timestamp = max(timestamp.values(), default=None)
        views = self._intake.read({}, timestamp, None, self._clock, self._tracks.memory["times"])
        return People(self._forecast(self._frame(views), None), {})

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Carry on from a checkpoint. With parts of your own, use `load_state` instead."""
        stored = cls.read_checkpoint(path)
        rig = rebuild(stored.header.rig)
        if not isinstance(rig, Rig):
            raise InputError(f"{path} is the checkpoint of one camera's tracker; use Tracker.load.")
        cameras = dict(zip(rig.names, rig.cameras, strict=False))
        tracker = cls(cameras, area=rig.area, recipe=Recipe.from_dict(stored.header.recipe))
        tracker.load_state(stored)
        return tracker

    @staticmethod
    def read_checkpoint(path: PathLike) -> checkpoint.Checkpoint:
        stored = checkpoint.read(path)
        if stored.header.version == 1 and stored.header.rig is not None:
            migrate_from_1(stored)
        return stored

    def _stored_rig(self) -> dict[str, Any]:
        return dict(describe(self._rig))

    def _blank_table(self) -> TrackTable:
        tracks = super()._blank_table()
        tracks.memory["times"] = np.full(len(self._rig.names), -inf)  # of each camera's last frame
        return tracks

    def _frame(self, views: Views) -> SiteFrame:
        clock, tracks, layout = self._clock, self._tracks, self._detection_layout
        if views.boxes.user_data or tracks.user_data:
            align_user_data(tracks, views.boxes)
        fused = Table(np.empty((0, self._fused_width)), layout)
        frames = self._lifecycle.max_lost_frames
        return SiteFrame(
            *(fused, clock.frames, clock.step_to(views.time), clock.fps, None, None),
            views=views,
            max_lost_seconds=self._lifecycle.max_lost_seconds
            if frames is None
            else frames / self.fps,
            last_id=tracks.last_id,
        )


def _base_recipe(recipe: Recipe | PathLike | None, settings: dict[str, Any]) -> Recipe:
    if recipe is None:
        return called(across_cameras, settings)
    for name in settings:
        raise InputError(f"{name} is a setting of the default recipe. Change your recipe instead.")
    if isinstance(recipe, str) and not Path(recipe).suffix:
        raise InputError(f"Across cameras a tracker is a TOML recipe, not a name such as {recipe}.")
    return recipe if isinstance(recipe, Recipe) else Recipe.load(recipe)


def _with_components(recipe: Recipe, given: Sequence[Component]) -> Recipe:
    parts = list(recipe.components)
    for part in given:
        rows = (k for k, old in enumerate(recipe.components) if isinstance(part, type(old)))
        row = next(rows, len(parts))
        parts[row : row + 1] = [part]
    return recipe.replace(components=parts)


def _checked(recipe: Recipe) -> Recipe:
    kinds = [
        kind for part in recipe.components for kind in ESSENTIAL_PARTS if isinstance(part, kind)
    ]
    is_on_ground = isinstance(recipe.motion, Kalman) and recipe.motion.on_ground
    if kinds != ESSENTIAL_PARTS or not is_on_ground:
        raise InputError(
            'A recipe across cameras needs Kalman("ground") as its motion, and the components '
            "Projection, Clustering and Fusion in that order. Start from `tracker.recipe`."
        )
    for term in recipe.terms():
        if isinstance(term, BOX_COSTS):
            raise InputError(
                f"{type(term).__name__} needs boxes, which fused detections do not have."
            )
    return recipe
