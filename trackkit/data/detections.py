"""One frame's detections."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trackkit.core.arrays import Floats, Ints, as_floats
from trackkit.core.errors import InputError
from trackkit.data.foreign import foreign_columns
from trackkit.data.shapes import KEYPOINTS, MASKS, ROTATED, SHAPES, HasShapes, checked
from trackkit.geometry.rotated import hulls_of

MAX_CLASS_ID = 2**31
ARRAY_COLUMNS = "x1, y1, x2, y2, score and optionally class"


@dataclass(init=False, eq=False, slots=True)
class Detections(HasShapes):
    """Parallel columns with a row for each detection. Indexes like an array.

    `masks` are (N, height, width), COCO's run lengths or `Mask`s; `keypoints`, (N, K, 2 or 3).

    >>> found = Detections([[10, 20, 50, 120], [0, 0, 5, 5]], scores=[0.9, 0.2])
    >>> len(found[found.scores > 0.5])
    1
    >>> Detections([[10, 20, 50, 120]], [0.9], data={"team": ["red"]}).data["team"].tolist()
    ['red']
    """

    xyxy: Floats  # (N, 4) pixels; NaN for bare ground points
    scores: Floats  # (N,), higher is surer, with no upper bound
    class_ids: Ints  # (N,)
    embeddings: Floats | None  # (N, D); a row of zeros or NaN means "none for this one"
    xy: Floats | None  # (N, 2) metres on the ground
    xy_covariance: Floats | None  # (N, 2, 2)
    data: dict[
        str, NDArray[Any]
    ]  # (N, ...) arrays of your own; parts and results have them by name

    def __init__(
        self,
        xyxy: ArrayLike,
        scores: ArrayLike,
        class_ids: ArrayLike | None = None,
        embeddings: ArrayLike | None = None,
        masks: Any = None,
        keypoints: ArrayLike | None = None,
        data: Mapping[str, Any] | None = None,
        *,
        xy: ArrayLike | None = None,
        xy_covariance: ArrayLike | None = None,
    ) -> None:
        self.xyxy = _column("xyxy", xyxy, (None, 4))
        count = len(self.xyxy)
        self.scores = _column("scores", scores, (count,))
        self.class_ids = np.zeros(count, np.int64)
        if class_ids is not None:
            classes = _column("class_ids", class_ids, (count,))
            if not np.all((np.abs(classes) < MAX_CLASS_ID) & (classes == np.floor(classes))):
                raise InputError("class_ids must be whole numbers.")
            self.class_ids = classes.astype(np.int64)
        self.embeddings = _optional("embeddings", embeddings, (count, None))
        self.xy = _optional("xy", xy, (count, 2))
        self.xy_covariance = _optional("xy_covariance", xy_covariance, (count, 2, 2))
        given = {**(data or {}), MASKS: masks} if masks is not None else data or {}
        given = {**given, KEYPOINTS: keypoints} if keypoints is not None else given
        self.data = {
            k: checked(k, values, self.xyxy) if k in SHAPES else _own_column(k, values, count)
            for k, values in given.items()
        }

    @classmethod
    def from_rotated(
        cls, xywhr: ArrayLike, scores: ArrayLike, class_ids: ArrayLike | None = None, **columns: Any
    ) -> Self:
        """Rotated boxes: the centre, the width and height, and radians clockwise."""
        xywhr = _column("xywhr", xywhr, (None, 5))
        found = cls(hulls_of(xywhr), scores, class_ids, **columns)
        found.data[ROTATED] = xywhr
        return found

    @classmethod
    def from_points(cls, xy: ArrayLike, scores: ArrayLike | None = None, **columns: Any) -> Self:
        """Points without boxes: in any unit, or metres for a ground tracker."""
        xy = _column("xy", xy, (None, 2))
        scores = np.ones(len(xy)) if scores is None else scores
        return cls(np.full((len(xy), 4), np.nan), scores, xy=xy, **columns)

    @property
    def are_points(self) -> bool:
        """Whether they have positions and no boxes."""
        return self.xy is not None and bool(np.isnan(self.xyxy).all())

    def _shape(self, name: str) -> Any:
        return self.data.get(name)

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, index: Any) -> Self:
        rows = np.atleast_1d(np.arange(len(self))[index])
        columns = {name: getattr(self, name) for name in self.__slots__ if name != "data"}
        data = {name: values[rows] for name, values in self.data.items()}
        return type(self)(**{k: v[rows] for k, v in columns.items() if v is not None}, data=data)


def as_detections(value: Any) -> Detections:
    """Anything that `Tracker.update` takes, as `Detections`."""
    if isinstance(value, Detections):
        return value
    if columns := foreign_columns(value):
        return Detections(*columns[:3], data=columns[3])
    array = as_floats(f"Detections ({ARRAY_COLUMNS})", value)
    if array.shape[:1] == (0,):
        return Detections([], [])
    if array.ndim != 2 or array.shape[1] not in (5, 6):
        raise InputError(
            f"Detections must be (N, 5) or (N, 6), with {ARRAY_COLUMNS}; got {array.shape}."
        )
    return Detections(array[:, :4], array[:, 4], array[:, 5] if array.shape[1] == 6 else None)


def _column(name: str, values: ArrayLike, shape: tuple[int | None, ...]) -> Floats:
    array = as_floats(name, values)
    if array.shape[:1] == (0,) and not shape[0]:
        return np.empty([size or 0 for size in shape])
    fits = array.ndim == len(shape) and all(
        wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True)
    )
    if not fits:
        wanted = str(shape).replace("(None", "(N").replace("None", "D")
        raise InputError(f"{name} must have the shape {wanted}, not {array.shape}.")
    return array


def _optional(name: str, values: ArrayLike | None, shape: tuple[int | None, ...]) -> Floats | None:
    return None if values is None else _column(name, values, shape)


def _own_column(name: str, values: Any, count: int) -> NDArray[Any]:
    try:
        array = np.array(values.detach().cpu().numpy() if hasattr(values, "detach") else values)
    except ValueError:  # rows of several shapes
        array = np.fromiter(values, object)
    if array.shape[:1] != (count,):
        raise InputError(f"data[{name!r}] needs a row for each of {count} detections.")
    return array
