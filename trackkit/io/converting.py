"""From one format to another."""

from pathlib import Path

import numpy as np

from trackkit.core.errors import InputError
from trackkit.core.files import PathLike, logger
from trackkit.data.trajectories import Rows
from trackkit.engine.clock import checked_fps
from trackkit.io.formats import format_of
from trackkit.io.protection import protect
from trackkit.io.reading import Columns, Size, read_rows
from trackkit.io.ultralytics import label_files


def convert(
    source: PathLike,
    out: PathLike,
    *,
    format: str | None = None,
    columns: Columns = None,
    image_size: Size = None,
    fps: float | None = None,
    overwrite: bool = False,
) -> Rows:
    """Write a file of detections, tracks or ground positions in another format. Returns its rows.

    Args:
        source: a file in any format that we read, or a folder of Ultralytics' labels.
        out: the new file, or for Ultralytics' labels a folder.
        format: in place of what the suffix says; "kitti" and "ultralytics" need it.
        columns: the source's, in place of its header.
        image_size: width and height, where either format is in fractions of the image.
        fps: gives times to rows that have none.
        overwrite: replace a sequence's ground truth or detections.
    """
    labels = label_files(Path(source)) if Path(source).is_dir() else []
    protect([out], [source, *labels], overwrite)
    rows = read_rows(source, columns, image_size)
    if not (is_finite := np.isfinite(rows.scores)).all():
        raise InputError(f"{source}, frame {rows.frames[~is_finite][0]}: a score is not finite.")
    rows.save(out, None if fps is None else checked_fps(fps), format=format, image_size=image_size)
    if (
        rows.xyxy is not None
        and format_of(out, format) == "txt"
        and np.ptp(rows.class_ids if len(rows) else 0)
    ):
        logger.warning(
            "MOTChallenge text has no classes, so %s lacks them. A .csv keeps them.", out
        )
    return rows
