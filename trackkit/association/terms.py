"""The built-in costs."""

from collections.abc import Iterator
from math import inf, sqrt
from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from trackkit.adaptation.trust import TRUST, AppearanceTrust
from trackkit.appearance.memory import GALLERY, Appearance
from trackkit.association import program
from trackkit.association.cost import Context, Cost
from trackkit.association.program import instruction
from trackkit.association.reach import EVERYWHERE, Reach
from trackkit.core import columns as c
from trackkit.core.arrays import Records
from trackkit.core.component import Component
from trackkit.core.errors import InputError, unknown_name
from trackkit.ground.mapping import SIGHT
from trackkit.motion.course import COURSE, Course
from trackkit.motion.forms import FORMS
from trackkit.motion.kalman import BOX_FILTER, GROUND_FILTER, Kalman


class IoU(Cost):
    """One minus intersection over union: 0 for equal boxes, 1 for boxes that do not touch.

    Rotated boxes go by their true shapes, but with a `buffer` or "last_seen" by their hulls.
    """

    min_iou: float = Field(default=0.0, ge=0, le=1)  # pairs that overlap less are forbidden
    buffer: NonNegativeFloat = 0.0  # first grow every side by this fraction of the box's size
    weigh_by_score: bool = False  # multiply the overlap by the detection's score, up to 1
    weigh_by_height: bool = False  # multiply it by the overlap of the vertical extents
    generalized: bool = False  # add the empty share of the enclosing box: up to 2 when far apart
    box: Literal["predicted", "last_seen"] = "predicted"

    def instructions(self, context: Context) -> Iterator[Records]:
        name, rotated = c.ROTATED_OVERLAPS, {}
        if name in context.detection_layout and self.box == "predicted" and not self.buffer:
            rotated = {"trust": context.layout[name][0], "sight": context.detection_layout[name][0]}
        yield instruction(
            program.IOU,
            **rotated,
            column=self._column,
            value=self.min_iou,
            buffer=self.buffer,
            by_score=self.weigh_by_score,
            by_height=self.weigh_by_height,
            generalized=self.generalized,
        )

    def reach(self, limit: float) -> Reach:
        if limit < 1 or self.min_iou > 0:
            return Reach(margin=self.buffer, column=self._column)
        if self.generalized and limit < 2:
            gap = 1 / (2 - limit) - 1  # as a fraction of the two widths (or heights) together
            return Reach(margin=self.buffer + gap * (1 + 2 * self.buffer), column=self._column)
        return EVERYWHERE

    @property
    def _column(self) -> int:
        return c.X1 if self.box == "predicted" else c.SEEN_X1


class CentreDistance(Cost):
    """Distance between box centres, in pixels or, if `relative`, in the track's box sizes."""

    relative: bool = False

    def instructions(self, context: Context) -> Iterator[Records]:
        yield instruction(program.CENTRE_DISTANCE, relative=self.relative)

    def reach(self, limit: float) -> Reach:
        if limit == inf:
            return EVERYWHERE
        margin, distance = (max(limit, 0.0), 0.0) if self.relative else (0.0, max(limit, 0.0))
        return Reach(whole_boxes=False, margin=margin, distance=distance)


class GroundDistance(Cost):
    """Distance between ground positions, in metres."""

    def instructions(self, context: Context) -> Iterator[Records]:
        yield instruction(program.GROUND_DISTANCE)

    def reach(self, limit: float) -> Reach:
        return EVERYWHERE if limit == inf else Reach(distance=max(limit, 0.0), column=c.GROUND_X)


class Mahalanobis(Cost):
    """Squared Mahalanobis distance from a `Kalman` prediction.

    95% of true pairs lie below 9.49 on the box, and below 5.99 on the centre or the ground.
    """

    on: Literal["box", "centre", "ground"] = Field(default="box", kw_only=False)
    cap: PositiveFloat | None = None  # with one, it has no opinion where a ground point is missing

    def instructions(self, context: Context) -> Iterator[Records]:
        ground = self.on == "ground"
        models = [m for m in context.components if isinstance(m, Kalman) and m.on_ground == ground]
        if not models:
            wanted = 'Kalman("ground")' if ground else "a Kalman filter of boxes"
            raise InputError(f"Mahalanobis({self.on!r}) needs {wanted} in the tracker.")
        yield instruction(
            program.MAHALANOBIS,
            column=context.layout[GROUND_FILTER if ground else BOX_FILTER].start,
            value=inf if self.cap is None else self.cap,
            form=FORMS[models[0].form],
            count=2 if self.on == "box" else 1,
        )

    def reach(self, limit: float) -> Reach:
        if limit == inf or self.cap is not None:
            return EVERYWHERE
        column = c.GROUND_X if self.on == "ground" else c.X1
        return Reach(whole_boxes=False, sigmas=sqrt(max(limit, 0.0)), column=column)


class Likelihood(Cost):
    """The negative log-likelihood of a box under a `Kalman("xywh")` prediction.

    Unlike `Mahalanobis`, it has heavy tails, and a vague prediction pays for being vague.
    """

    tail: PositiveFloat = 4.5  # Student's degrees of freedom
    vagueness: NonNegativeFloat = 0.4  # the weight of the log determinant; the textbook's is 0.5

    def instructions(self, context: Context) -> Iterator[Records]:
        if not any(isinstance(m, Kalman) and m.form == "xywh" for m in context.components):
            raise InputError('Likelihood needs Kalman("xywh") or AdaptiveKalman in the tracker.')
        column = context.layout[BOX_FILTER].start
        yield instruction(program.LIKELIHOOD, column=column, value=self.tail, weight=self.vagueness)

    def lowest(self) -> float:
        return -inf

    def reach(self, limit: float) -> Reach:
        return Reach(
            whole_boxes=False, sigmas=program.MAX_SIGMAS, margin=program.SLACK, noisy=False
        )


class GroundLikelihood(Cost):
    """The negative log-likelihood of a ground position under a `Kalman("ground")` prediction.

    With S the sum of their covariances and d the gap, it is (d' S^-1 d + log det S) / 2.
    """

    sigmas: PositiveFloat = 3.5  # a pair is forbidden unless these ranges around both overlap
    max_reach: PositiveFloat = 4.0  # metres; the most that each range may be

    def instructions(self, context: Context) -> Iterator[Records]:
        if GROUND_FILTER not in context.layout:
            raise InputError('GroundLikelihood needs Kalman("ground") in the tracker.')
        column = context.layout[GROUND_FILTER].start
        yield instruction(
            program.GROUND_LIKELIHOOD, column=column, value=self.sigmas, buffer=self.max_reach
        )

    def lowest(self) -> float:
        return -inf

    def reach(self, limit: float) -> Reach:
        return Reach(sigmas=self.sigmas, max_spread=self.max_reach, noisy=False, column=c.GROUND_X)


class Footprints(Cost):
    """One minus the IoU of RLM's standardized boxes on the ground.

    With `RegionDensity` they narrow in a crowd. A pair without a ground position falls back on
    the IoU of its image boxes.
    """

    width: PositiveFloat = 1.0  # metres, where nobody else is
    sigmas: NonNegativeFloat = 2.0  # of the positions' uncertainty, added on every side
    weigh_by_score: bool = False

    def instructions(self, context: Context) -> Iterator[Records]:
        if SIGHT not in context.detection_layout:
            raise InputError("Footprints needs GroundMapping in the tracker.")
        density = context.detection_layout.get("density")
        yield instruction(
            program.FOOTPRINTS,
            column=context.layout[GROUND_FILTER].start,
            sight=context.detection_layout[SIGHT].start,
            density=density.start if density else 0,
            value=self.width,
            weight=self.sigmas,
            by_score=self.weigh_by_score,
        )


class SizeChange(Cost):
    """The log ratios of the widths and of the heights, unsigned and added."""

    def instructions(self, context: Context) -> Iterator[Records]:
        yield instruction(program.SIZE_CHANGE)


class Doubt(Cost):
    """One minus the detection's score, so that of two fitting boxes the surer one is taken."""

    def instructions(self, context: Context) -> Iterator[Records]:
        yield instruction(program.DOUBT)


class TrackColumn(Cost):
    """The value in a track's column, whatever the detection."""

    name: str = Field(kw_only=False)

    def instructions(self, context: Context) -> Iterator[Records]:
        if self.name not in context.layout:
            raise unknown_name("track column", self.name, context.layout)
        yield instruction(program.TRACK_COLUMN, column=context.layout[self.name].start)

    def lowest(self) -> float:
        return -inf


class Heading(Cost):
    """The turn a track would make: -0.5 straight on, 0 sideways or unknown, 0.5 straight back."""

    weigh_by_score: bool = False

    def instructions(self, context: Context) -> Iterator[Records]:
        start, shape = context.layout[COURSE]
        yield instruction(
            program.HEADING, column=start, count=shape[0] - 1, by_score=self.weigh_by_score
        )

    def lowest(self) -> float:
        return -0.5

    def needs(self) -> Iterator[Component]:
        yield Course()


class ScoreDifference(Cost):
    """How far the detection's score is from that of the track's last detection."""

    def instructions(self, context: Context) -> Iterator[Records]:
        yield instruction(program.SCORE_DIFFERENCE)


class Cosine(Cost):
    """Cosine distance, 0 to 2, to the nearest embedding that the track remembers.

    It has no opinion on a pair that lacks an embedding, which is left to the other terms.
    """

    def instructions(self, context: Context) -> Iterator[Records]:
        yield instruction(program.COSINE, **_gallery(context))

    def needs(self) -> Iterator[Component]:
        yield Appearance()


class Resemblance(Cost):
    """The log odds, by appearance alone, that a detection is someone else; negative if alike.

    The odds are learnt from the stream, for whatever kind of embedding it has. Like `Cosine`,
    it has no opinion on a pair that lacks one.
    """

    reward: NonNegativeFloat = 10.0  # the lowest it goes is minus this
    veto: NonNegativeFloat = 11.0  # past this, the pair is forbidden
    required: bool = False  # forbid the pairs that lack an embedding

    def instructions(self, context: Context) -> Iterator[Records]:
        bounds = {"weight": self.reward, "value": self.veto, "required": self.required}
        trust = context.layout[TRUST].start
        yield instruction(program.RESEMBLANCE, trust=trust, **bounds, **_gallery(context))

    def lowest(self) -> float:
        return -self.reward

    def needs(self) -> Iterator[Component]:
        yield AppearanceTrust()  # first: compare, then remember
        yield Appearance(momentum=0.94)


def _gallery(context: Context) -> dict[str, int]:
    start, (slots, length) = context.layout.get(GALLERY, (1, (0, 0)))  # none before any embedding
    return {"column": start, "count": slots, "length": length}
