"""Whole results, into any format that we write."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, cast

import numpy as np

from trackkit.core.errors import InputError
from trackkit.core.files import Interrupted, PathLike, logger, replacing
from trackkit.data.shapes import POINT, SHAPES
from trackkit.data.tracks import Result
from trackkit.data.trajectories import Paths, Rows, Trajectories
from trackkit.geometry.camera import Camera
from trackkit.io import ultralytics
from trackkit.io.classes import labels_of
from trackkit.io.coco import write_coco
from trackkit.io.formats import GROUND_FORMATS, STANDARD_OUTPUT, STREAMED_FORMATS, format_of
from trackkit.io.kitti import write_kitti
from trackkit.io.mots import write_mots
from trackkit.io.shape_columns import shape_cells, shape_fields
from trackkit.io.writers import GroundWriter, TrackWriter
from trackkit.io.xml_labels import write_cvat

BATCH = 1000  # frames; small arrays are joined as they come
_WITH_REGIONS = ("kitti", "coco", "mots")


def open_writer(
    path: PathLike,
    form: str | None = None,
    *,
    has_boxes: bool = True,
    on_ground: bool = False,
    class_names: Sequence[str] = (),
    image_size: tuple[int, int] | None = None,
    keep: int | None = None,
    marks: bool = False,
    in_any_unit: bool = False,
) -> "TrackWriter | GroundWriter | CollectingWriter":
    """A context manager with `write(frame, tracks, time)`. `keep` is as for `RowWriter`.

    `marks` adds the column "interpolated" to CSV, JSON Lines and Parquet.
    """
    form = format_of(path, form, "txt" if has_boxes else "csv")
    if not (has_boxes or form in GROUND_FORMATS):
        raise InputError(
            f"Ground positions are written as {', '.join(GROUND_FORMATS)}; not {form}."
        )
    if form in STREAMED_FORMATS and has_boxes:
        return TrackWriter(path, on_ground, class_names, marks, form=form, keep=keep)
    if form in STREAMED_FORMATS:
        return GroundWriter(path, class_names, marks, in_any_unit, form=form, keep=keep)
    if keep is not None or str(path) == STANDARD_OUTPUT:
        raise InputError(
            f"{form} is written whole, so not to a pipe, for a live source or with --checkpoint. "
            "Write a .csv, and then use `trackkit convert`."
        )
    return CollectingWriter(
        Path(path),
        form,
        Trajectories if has_boxes else Paths,
        on_ground,
        class_names,
        image_size,
        marks,
    )


def save_rows(
    rows: Rows,
    path: PathLike,
    form: str | None = None,
    fps: float | None = None,
    camera: Camera | None = None,
    image_size: tuple[int, int] | None = None,
) -> None:
    on_ground, size = (
        camera is not None or rows.xy is not None,
        image_size or (camera.image_size if camera else None),
    )
    writer = open_writer(
        path,
        form,
        has_boxes=rows.xyxy is not None,
        on_ground=on_ground,
        class_names=rows.class_names,
        image_size=size,
        in_any_unit=True,
    )
    if getattr(writer, "form", None) not in _WITH_REGIONS:
        count, rows = len(rows), rows.without_regions()
        if len(rows) < count:
            logger.warning(
                "%s cannot hold the %d ignore regions; KITTI and COCO can.", path, count - len(rows)
            )
    with writer:
        if isinstance(writer, CollectingWriter) and writer.form != "parquet":
            writer.batches.append(rows)
            return
        frames, first_rows = np.unique(rows.frames, return_index=True)
        steps = frames.tolist(), rows.by_frame(frames, fps, camera), rows.seconds(fps)[first_rows]
        for frame, tracks, time in zip(*steps, strict=True):
            writer.write(frame, tracks, time)


@dataclass
class CollectingWriter:
    """For the formats that are written whole: it keeps the rows until its `with` block ends."""

    path: Path
    form: str
    kind: type[Rows]
    on_ground: bool
    class_names: Sequence[str]
    image_size: tuple[int, int] | None
    marks: bool = False

    def __post_init__(self) -> None:
        self.batches = [self.kind.from_tracks([])]
        self._parts: list[Rows] = []
        if self.form == "ultralytics":
            ultralytics.check_folder(self.path)
            if self.image_size is None:
                raise InputError(
                    "Ultralytics' labels are fractions of the image; give its size (--size)."
                )

    def __enter__(self) -> Self:
        self._stack = ExitStack()
        is_folder = self.form == "ultralytics"
        self._draft = self.path if is_folder else self._stack.enter_context(replacing(self.path))
        return self

    def __exit__(self, *failure: Any) -> None:
        if failure[0] not in (None, Interrupted):
            self._stack.__exit__(*failure)
            return
        with self._stack:
            rows = self.kind.stacked(self.batches + self._parts)
            self._save(rows.replace(class_names=self.class_names))
            self._stack.__exit__(*failure)

    def write(self, frame: int, tracks: Result, time: float) -> None:
        rows = self.kind.from_tracks([(frame, tracks)])
        data = {name: values for name, values in rows.data.items() if name in SHAPES}
        data |= {"interpolated": tracks.is_predicted} if self.marks else {}
        self._parts.append(rows.replace(times=np.full(len(rows), time), data=data))
        if len(self._parts) == BATCH:
            self.batches, self._parts = [*self.batches, self.kind.stacked(self._parts)], []

    def _save(self, rows: Rows) -> None:
        boxes = cast(Trajectories, rows)
        if self.form == "parquet":
            from trackkit.io.parquet import write_columns  # slow to import

            write_columns(self._draft, self._columns(rows))
        elif self.form == "ultralytics" and self.image_size:
            ultralytics.write_labels(self._draft, boxes, self.image_size)
        elif self.form == "coco":
            write_coco(self._draft, boxes, self.image_size)
        else:
            writers = {"kitti": write_kitti, "mots": write_mots, "cvat": write_cvat}
            writers[self.form](self._draft, boxes)

    def _columns(self, rows: Rows) -> dict[str, Any]:
        """Those of our CSV."""
        columns: dict[str, Any] = {"frame": rows.frames, "id": rows.ids}
        if POINT in rows.data:
            columns |= dict(zip("xy", rows.data[POINT].T, strict=True))
        elif rows.xyxy is not None:
            sides = *rows.xyxy[:, :2].T, *(rows.xyxy[:, 2:] - rows.xyxy[:, :2]).T
            columns |= dict(zip(("left", "top", "width", "height"), sides, strict=True))
        columns |= {"score": rows.scores, "class_id": rows.class_ids, "time": rows.seconds()}
        if self.on_ground and len(rows):
            (x, y), (vx, vy) = rows.xy.T, rows.velocity.T
            columns |= {"x": x, "y": y, "vx": vx, "vy": vy, "speed": np.hypot(vx, vy)}
        cells = shape_cells(rows.data, rows.data, len(rows), exact=True)
        columns |= dict(zip(shape_fields(rows.data), map(np.array, cells), strict=True))
        if self.marks:
            columns["interpolated"] = rows.data.get("interpolated", np.zeros(0)).astype(np.int64)
        return columns | (
            {"class_name": np.array(labels_of(rows), str)} if rows.class_names else {}
        )
