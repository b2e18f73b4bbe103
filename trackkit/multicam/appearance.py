"""Appearance across cameras: the component that learns it, and the cost that reads it."""

from collections.abc import Iterator
from math import inf, nan, sqrt

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from trackkit.appearance import odds
from trackkit.appearance.signatures import signatures_of
from trackkit.association import listing, program
from trackkit.association.cost import Context, Cost
from trackkit.association.solver import NOBODY
from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Record, Records
from trackkit.core.component import Component, Frame
from trackkit.core.errors import InputError
from trackkit.core.jit import Direct, allocating_kernel, helper, kernel
from trackkit.core.table import Shapes, TrackTable
from trackkit.geometry.boxes import put_box
from trackkit.geometry.gaussian import negative_log_likelihood
from trackkit.multicam import columns as m
from trackkit.multicam import gallery as g
from trackkit.multicam.neighbours import near
from trackkit.multicam.rig import SiteComponent, site

MOMENTS = "appearance_moments"
MAX_SAMPLES = 100  # boxes a step that the odds are learnt from
CANDIDATES = 8  # tracks that each fused detection is compared with
MAX_CANDIDATE_COST = 11.0  # a negative log-likelihood that no appearance makes up for


class ViewAppearance(SiteComponent):
    """Keeps a mean embedding for each track and camera, and learns what a distance is worth,
    within one camera and across two. Boxes without embeddings get HSV signatures."""

    uses_images = True

    min_score: float = 0.1  # fainter boxes get no signature
    solid_score: float = 0.4  # from here up, a box hides what is behind it
    memory_seconds: PositiveFloat = 3.3
    max_reward: NonNegativeFloat = 3.0  # log odds
    max_penalty: NonNegativeFloat = 5.0
    drift: PositiveFloat = odds.DRIFT
    # Where no views overlap, distances across cameras are guessed from those within one.
    guess_weight: NonNegativeFloat = 0.02
    guess_factor: PositiveFloat = 2.0

    def memory(self) -> dict[str, Floats]:
        line = [0.0, 0.0, -self.max_reward, self.max_penalty]
        return {MOMENTS: np.array([odds.prior_moments()] * 2), g.ODDS_LINES: np.array([line] * 2)}

    def check(self, tracks: TrackTable, frame: Frame) -> None:
        views, given = site(frame).views, {}
        for k, (table, image) in enumerate(zip(views.tables, views.images, strict=True)):
            if image is not None and table.embeddings is None:
                table.embeddings = signatures_of(table, image, self.min_score, self.solid_score)
            if table.embeddings is not None:
                given[k] = table.embeddings
        if not given:
            return
        length, *others = sorted({rows.shape[1] for rows in given.values()})
        if others:
            raise InputError(f"The cameras' embeddings differ in length: {[length, *others]}.")
        _, slots, before = g.gallery_of(tracks)
        if slots and length != before:
            raise InputError(f"Embeddings had {before} numbers each and now have {length}.")
        views.embeddings = np.zeros((len(views.boxes), length))
        for k, rows in given.items():
            views.embeddings[views.bounds[k] : views.bounds[k + 1]] = rows

    def observe(self, tracks: TrackTable, frame: Frame) -> None:
        views = site(frame).views
        if (length := views.embeddings.shape[1]) and g.VIEW_GALLERY not in tracks.layout:
            slots = min(len(views.rig.names), g.MAX_SLOTS)
            tracks.add_columns({g.VIEW_GALLERY: (slots, g.VECTOR + length)})

    def update(self, tracks: TrackTable, frame: Frame) -> None:
        views = site(frame).views
        if views.embeddings.shape[1]:
            _learn.call(
                tracks.data,
                frame.detections.data,
                views.boxes.data,
                views.embeddings,
                g.gallery_of(tracks),
                tracks.memory[MOMENTS],
                tracks.memory[g.ODDS_LINES],
                self._settings,
                frame.dt,
            )


class ViewResemblance(Cost):
    """The log odds, by appearance, that a fused detection is not a track's; negative if alike.

    It is the sum over the detection's n boxes, divided by sqrt(n). It has no opinion without
    embeddings, or on a track that is not among the detection's eight likeliest by position.
    """

    def instructions(self, context: Context) -> Iterator[Records]:
        yield program.instruction(
            program.LISTED,
            column=context.layout["_row"].start - listing.KEY,  # it has a key, and no hull
            value=nan,
            sight=context.detection_layout["_resemblance"].start,
            count=CANDIDATES,
        )

    def lowest(self) -> float:
        return -inf

    def needs(self) -> Iterator[Component]:
        yield _Candidates()


class _Candidates(SiteComponent):
    """Lists the tracks near each fused detection with their odds, for `ViewResemblance`."""

    def columns(self) -> Shapes:
        return {"_row": ()}

    def detection_columns(self) -> Shapes:
        return {"_resemblance": (CANDIDATES, 2)}

    def observe(self, tracks: TrackTable, frame: Frame) -> None:
        views, found = site(frame).views, frame.detections
        tracks["_row"] = np.arange(1, len(tracks) + 1)  # 0 marks an empty entry
        if views.embeddings.shape[1]:
            _list_candidates.call(
                tracks.data,
                found.data,
                found.layout["_resemblance"].start,
                views.boxes.data,
                views.embeddings,
                g.gallery_of(tracks),
                tracks.memory[g.ODDS_LINES],
            )


@Direct
@allocating_kernel
def _list_candidates(
    tracks: Floats,
    detections: Floats,
    column: int,
    boxes: Floats,
    embeddings: Floats,
    gallery: g.Gallery,
    lines: Floats,
) -> None:
    """Write each detection's pairs of a track's row + 1 and its log odds, from `column` on."""
    ours, theirs = np.empty((len(detections), 4)), np.empty((len(tracks), 4))
    for k in range(len(detections)):
        put_box(ours[k], 0, m.search_box(m.measured(detections[k])))
    for i in range(len(tracks)):
        put_box(theirs[i], 0, m.search_box(m.predicted(tracks[i])))
    starts, rows = near(ours, theirs)
    costs = np.empty(len(rows))
    for k in range(len(detections)):
        detection = detections[k]
        for edge in range(starts[k], starts[k + 1]):
            prediction = m.predicted(tracks[rows[edge]])
            costs[edge] = negative_log_likelihood(m.measured(detection), prediction)
        for entry in range(min(CANDIDATES, starts[k + 1] - starts[k])):
            best = starts[k]
            for edge in range(starts[k], starts[k + 1]):
                best = edge if costs[edge] < costs[best] else best
            if not costs[best] < MAX_CANDIDATE_COST:
                break
            total, j, costs[best] = 0.0, int(detection[m.FIRST_BOX]), inf
            while j != NOBODY:
                camera = boxes[j, m.CAMERA]
                total += g.odds_against(tracks[rows[best]], gallery, embeddings[j], camera, lines)
                j = int(boxes[j, m.NEXT])
            detection[column + 2 * entry] = rows[best] + 1
            detection[column + 2 * entry + 1] = total / sqrt(detection[m.VIEWS])


@helper
def _sample(
    track: Floats,
    gallery: g.Gallery,
    embedding: Floats,
    camera: float,
    moments: Floats,
    whose: int,
    weight: float,
    rules: Record,
) -> None:
    within = g.nearest(track, gallery, embedding, camera, g.WITHIN)
    across = g.nearest(track, gallery, embedding, camera, g.ACROSS)
    guess = within * (rules.guess_factor if whose == odds.SAME else 1.0)
    odds.add_distance(moments[g.WITHIN, whose], within, weight)
    odds.add_distance(moments[g.ACROSS, whose], across, weight)
    odds.add_distance(moments[g.ACROSS, whose], guess, rules.guess_weight * weight)


@Direct
@kernel
def _learn(
    tracks: Floats,
    detections: Floats,
    boxes: Floats,
    embeddings: Floats,
    gallery: g.Gallery,
    moments: Floats,
    lines: Floats,
    settings: Records,
    dt: float,
) -> None:
    """Remember the matched boxes' embeddings, and refit the (2, 4) `lines` from (2, 2, 3) moments.

    A box's own track gives a distance of the same object, and the track before one of another.
    """
    rules, before, samples, weight = settings[0], NOBODY, 0, min(max(dt, 0.01), 0.5)
    for i in range(len(tracks)):
        track = tracks[i]
        is_sure = track[c.ID] > 0 and track[c.HITS] > 1 and not track[m.IS_DOUBTFUL]
        for k in range(g.slot_count(gallery)):
            g.slot_of(track, gallery, k)[g.STALENESS] += dt
        j = int(detections[int(track[c.MATCH]), m.FIRST_BOX]) if track[c.MATCH] >= 0 else NOBODY
        while j != NOBODY:
            camera, score, seen = boxes[j, m.CAMERA], boxes[j, c.CONFIDENCE], embeddings[j]
            if is_sure and samples < MAX_SAMPLES:
                samples += 1
                _sample(track, gallery, seen, camera, moments, odds.SAME, weight, rules)
                if before != NOBODY:
                    other = tracks[before]
                    _sample(other, gallery, seen, camera, moments, odds.OTHER, weight, rules)
            g.remember(track, gallery, seen, camera, weight * score**2, rules.memory_seconds)
            j = int(boxes[j, m.NEXT])
        before = i if is_sure and track[c.REPORTED] else before
    for kind in (g.WITHIN, g.ACROSS):
        same = odds.mean_and_variance(moments[kind, odds.SAME])
        different = odds.mean_and_variance(moments[kind, odds.OTHER])
        slope, midpoint, _ = odds.odds_line(same, different, rules.drift)
        lines[kind, odds.SLOPE], lines[kind, odds.MIDPOINT] = slope, midpoint
