"""`track`: a trained network over a site's recordings."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.data.detections import Detections
from trackkit.data.tracks import People
from trackkit.engine.recipe import Recipe
from trackkit.geometry.camera import Camera
from trackkit.io.site import Site
from trackkit.mvtrack.scene import TALLEST
from trackkit.mvtrack.storage import MODEL
from trackkit.mvtrack.tracker import MultiViewTracker
from trackkit.pipeline.detection import checked_stride
from trackkit.pipeline.job import TrackedStep
from trackkit.pipeline.run import Summary, run, split_options
from trackkit.pipeline.site_job import GroundJob
from trackkit.pipeline.synchronizing import Moment

REMEMBERED_STEPS = 2  # that the network's next step depends on


class NetworkJob(GroundJob):
    """The network finds ground positions in whole moments, in place of a detector."""

    def __init__(
        self,
        rig: PathLike | Site,
        model: PathLike,
        frames: range | None,
        device: str | None,
        stride: int,
        scores: dict[str, Any],
    ) -> None:
        super().__init__(rig, {}, [])
        self._network = MultiViewTracker.load(model, self.feeds.cameras, device, **scores)
        if not isinstance(checked := checked_stride(stride), int):
            raise InputError("The network's --stride must be a number.")
        self._frames, self._stride = frames, checked
        self.tracker, trained = self._network.engine, self._network.scene.area
        if self.area and not np.allclose(self.area, trained):
            raise InputError(f"The network was trained for the area {trained}, not {self.area}.")
        self.area = trained
        self.inputs += [model, f"{model}/{MODEL}"]
        self.identity |= {"model": model, "frames": str(frames), "stride": stride, "scores": scores}
        self.tracker_identity = [self.tracker]

    @property
    def stride(self) -> int:
        return self._stride

    @property
    def tiles(self) -> int:
        return 0

    @property
    def class_names(self) -> Sequence[str]:
        return ("person",)

    @property
    def stateful(self) -> dict[str, Any]:
        return {}

    def moments(self, with_images: bool, done: int = 0, start: float = 0.0) -> Iterator[Moment]:
        return self.feeds.complete(self.feeds.moments(True, done, start), self._frames)

    def steps(
        self, with_images: bool = True, done: int = 0, start: float = 0.0
    ) -> Generator[TrackedStep, None, None]:
        moments = self.moments(True, done, start)
        earlier = islice(moments, 0, 0 if self.feeds.is_live else done)
        due = (moment for k, moment in enumerate(earlier) if k % self.stride == 0)
        for moment in deque(due, REMEMBERED_STEPS):
            self._network.prime(moment.images)
        for k, moment in enumerate(moments, done):
            yield self.track(moment, {} if k % self.stride else moment.images)

    def track(self, moment: Moment, found: dict[str, Any]) -> TrackedStep:
        if found:
            people = self._network.update(found, moment.time)
        else:
            people = People(self._network.engine.predict(moment.time))
        boxes = {name: standing_boxes(self.feeds.cameras[name], people) for name in found}
        people.detection_ids = dict.fromkeys(boxes, people.ids)
        heatmap = self._network.heatmap
        return TrackedStep(moment.number, moment.time, moment.images, boxes, people, heatmap)

    def use_recipe(self, recipe: Recipe) -> None:
        raise InputError("The checkpoint is of another network.")

    def explain_no_tracks(self) -> str:
        return "Nothing was tracked: no peak of the heatmap lasted above birth_score."


def track(
    rig: PathLike | Site,
    model: PathLike,
    *,
    frames: range | None = None,
    device: str | None = None,
    stride: int = 1,
    **options: Any,
) -> Summary:
    """Track a site with a network that was trained for it, and write what `track_site` would.

    Args:
        rig: a rig file, or a data set's folder.
        model: the network's file, or the folder that it was trained into.
        frames: track only these.
        device: "cpu", "cuda" and so on; by default the best there is.
        stride: run the network on every Nth step, and predict between.
        **options: `track_site`'s outputs, `checkpoint`, `refine` and `lag`; and `match_score` and
            `birth_score`, in place of the trained ones.
    """
    outputs, scores = split_options(options)
    if outputs.get("save_detections"):
        raise InputError("The network finds no boxes, so it has no detections to save.")
    return run(NetworkJob(rig, model, frames, device, stride, scores), **outputs)


def standing_boxes(camera: Camera, people: People) -> Detections:
    """Boxes to draw, as the network gives none."""
    heads = np.column_stack(
        [people.xy, np.full(len(people), TALLEST * np.sign(camera.position[2]))]
    )
    (x, bottom), top = camera.to_image(people.xy).T, camera.to_image(heads)[:, 1]
    half = 0.18 * (bottom - top)
    return Detections(
        np.nan_to_num(np.column_stack([x - half, top, x + half, bottom]), nan=-1e5), people.scores
    )
