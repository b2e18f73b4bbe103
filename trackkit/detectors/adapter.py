"""What every detector adapter offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import Any, Self

import cv2
import numpy as np

from trackkit.core.arrays import Image, check_image
from trackkit.core.errors import InputError, unknown_name
from trackkit.data.detections import Detections, as_detections

Detector = Callable[[Image], Any]
Classes = Iterable[str | int] | str | None
MIN_SCORE = 0.1  # low, because trackers put doubtful boxes to use


class Adapter(ABC):
    """Takes BGR images and gives `Detections` in their pixels. Subclasses write `detect`."""

    class_names: Sequence[str] = ()
    has_memory = False  # it must see one video's frames, in order
    _kept: list[int] | None = None

    @abstractmethod
    def detect(self, images: Sequence[Image]) -> list[Detections]:
        """Every class, for one or more checked images."""

    def __call__(self, image: Image) -> Detections:
        return self.batch([image])[0]

    def batch(self, images: Sequence[Image]) -> list[Detections]:
        """Several images in one pass, where the model allows."""
        for image in images:
            check_image(image)
        coloured: list[Any] = [
            i if i.ndim == 3 else cv2.cvtColor(i, cv2.COLOR_GRAY2BGR) for i in images
        ]
        found = self.detect(coloured) if coloured else []
        return found if self._kept is None else [f[np.isin(f.class_ids, self._kept)] for f in found]

    @property
    def class_ids(self) -> Sequence[int]:
        """The classes that it reports."""
        return range(len(self.class_names)) if self._kept is None else self._kept

    def fresh(self) -> Self:
        """One for a new video. An adapter that `has_memory` gives a copy that has none."""
        return self

    def side_by_side(self, batch: int = 1, max_calls: int | None = None) -> tuple[Self, int]:
        """The detector to use on a recording, and how many threads should call it at once."""
        return self, 1

    def only(self, classes: Classes) -> Self:
        """A copy that keeps just these classes, by name or number."""
        if not classes:
            return self
        narrowed = copy(self)
        narrowed._kept = class_ids_of(classes, self.class_names)
        return narrowed


class FunctionDetector(Adapter):
    """Any function from an image to what `Tracker.update` takes."""

    def __init__(self, function: Detector) -> None:
        self._function, self.class_names = function, getattr(function, "class_names", ())

    def detect(self, images: Sequence[Image]) -> list[Detections]:
        return [as_detections(self._function(image)) for image in images]


def people_among(class_names: Sequence[str]) -> list[str]:
    """The classes to keep where people are meant: none is named if the detector has no such."""
    return ["person"] if "person" in class_names else []


def class_ids_of(classes: Iterable[str | int] | str, names: Sequence[str]) -> list[int]:
    """Numbers for classes given by name or by number."""
    known = [name.lower() for name in names]
    ids = []
    for item in classes.split(",") if isinstance(classes, str) else classes:
        wanted = str(item).strip().lower()
        if wanted in known:
            ids.append(known.index(wanted))
        elif wanted.isdecimal() and (not known or int(wanted) < len(known)):
            ids.append(int(wanted))
        elif known:
            raise unknown_name("class", wanted, known)
        else:
            raise InputError(
                f"These detections have no class names, so {wanted!r} means nothing. "
                "Give its number, or leave out --classes."
            )
    return ids
