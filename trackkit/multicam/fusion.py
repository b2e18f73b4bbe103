"""One ground position from a cluster's boxes, and the error model that their spread teaches."""

from collections.abc import Sequence
from itertools import combinations
from math import exp, isnan, sqrt
from typing import Literal

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from trackkit.association.solver import NOBODY
from trackkit.core import columns as c
from trackkit.core.arrays import Floats, Records
from trackkit.core.component import Frame
from trackkit.core.errors import unknown_name
from trackkit.core.jit import Direct, helper, kernel
from trackkit.core.table import Table, TrackTable, width_of
from trackkit.geometry import gaussian
from trackkit.geometry.camera import Camera
from trackkit.geometry.gaussian import Gaussian, distance, from_information, gaussian_at, plus
from trackkit.geometry.matrix2 import Vector, add, shift
from trackkit.multicam import columns as m
from trackkit.multicam.clustering import mean_of_boxes
from trackkit.multicam.projection import GAP_DEVIATION, MEAN_GAP, NOISE, VIEW_ERRORS
from trackkit.multicam.rig import SiteComponent, site

Method = Literal["covariance", "auxiliary_line", "mean"]
METHODS = ("covariance", "auxiliary_line", "mean")
COVARIANCE, AUXILIARY_LINE, MEAN = range(3)
MIN_GAP_DEVIATION = 0.05  # metres


class Fusion(SiteComponent):
    """Gives each fused detection its "xy", "xy_covariance" and mean embedding.

    It also scales `Projection`'s noise until the median squared Mahalanobis distance between one
    box and the rest of its cluster is `target_distance`.
    """

    method: Method = "covariance"  # inverse-covariance weights, the paper's line, or equal ones
    target_distance: PositiveFloat = 1.15
    sample_count: PositiveInt = 300  # boxes over which the error model settles
    min_noise: PositiveFloat = 0.7  # the bounds of that scale
    max_noise: PositiveFloat = 3.0

    def observe(self, tracks: TrackTable, frame: Frame) -> None:
        views, found, method = site(frame).views, frame.detections, METHODS.index(self.method)
        if self.method not in (derived := views.rig.derived):
            cameras = views.rig.cameras if method == AUXILIARY_LINE else []
            derived[self.method] = auxiliary_lines(cameras)
        _fuse.call(found.data, views.boxes.data, derived[self.method], method)
        if views.embeddings.shape[1]:
            totals = np.zeros((len(found), views.embeddings.shape[1]))
            _sum_embeddings.call(views.boxes.data, views.embeddings, totals)
            found.embeddings = totals

    def update(self, tracks: TrackTable, frame: Frame) -> None:
        boxes, errors = site(frame).views.boxes, tracks.memory[VIEW_ERRORS]
        _fit_errors.call(frame.detections.data, boxes.data, errors, self._settings)


def auxiliary_lines(cameras: Sequence[Camera]) -> Floats:
    """For each two cameras a and b: a's principal point on the ground, and where the line from
    it to b's enters and leaves their overlap. The last two are NaN if it misses the overlap."""
    lines = np.full((len(cameras), len(cameras), 3, 2), np.nan)
    for a, camera in enumerate(cameras):
        width, height = camera.image_size
        u, v = np.array(camera.lens.matrix)[:2, 2] if camera.lens else (width / 2, height / 2)
        ahead = camera.to_ground(np.linspace((u, v), (u, height), 10))
        lines[a, :, 0] = ahead[np.isfinite(ahead[:, 0]).argmax()]  # lower, if that is in the sky
    for a, b in combinations(range(len(cameras)), 2):
        start, end = lines[a, 0, 0], lines[b, 0, 0]
        length = np.linalg.norm(end - start)
        steps = np.linspace(-20, length + 20, 2000)[:, None] / max(length, 1e-9)
        points = start + steps * (end - start)
        shared = points[cameras[a].sees(points) & cameras[b].sees(points)]
        if len(shared) > 1 and length > 1e-6:
            lines[a, b, 1:], lines[b, a, 1:] = shared[[0, -1]], shared[[-1, 0]]
    return lines


@helper
def _share(ours: Vector, theirs: Vector, line: Floats, their_line: Floats) -> float:
    """The paper's k: 1 where the line enters the overlap on our side, and 0 where it leaves."""
    our_centre, their_centre = (line[0, 0], line[0, 1]), (their_line[0, 0], their_line[0, 1])
    x, y = ours if distance(ours, our_centre) <= distance(theirs, their_centre) else theirs
    dx, dy = line[1, 0] - line[2, 0], line[1, 1] - line[2, 1]
    k = ((x - line[2, 0]) * dx + (y - line[2, 1]) * dy) / (dx * dx + dy * dy)
    return 0.5 if isnan(k) else min(max(k, 0.0), 1.0)


@helper
def _weighted(cluster: Floats, boxes: Floats, lines: Floats, method: int) -> Gaussian:
    """With more than two views, each weighs its least share against any other."""
    (mean, covariance), total, j = gaussian.ZERO, 0.0, int(cluster[m.FIRST_BOX])
    while j != NOBODY:
        ours, weight = from_information(gaussian_at(boxes[j], m.INFORMATION)), 1.0
        other = int(cluster[m.FIRST_BOX]) if method == AUXILIARY_LINE else NOBODY
        while other != NOBODY:
            a, b = int(boxes[j, m.CAMERA]), int(boxes[other, m.CAMERA])
            if other != j:
                theirs = from_information(gaussian_at(boxes[other], m.INFORMATION))
                weight = min(weight, _share(ours[0], theirs[0], lines[a, b], lines[b, a]) + 1e-9)
            other = int(boxes[other, m.NEXT])
        mean, covariance = shift(mean, ours[0], weight), add(covariance, ours[1], weight**2)
        total, j = total + weight, int(boxes[j, m.NEXT])
    return shift(gaussian.ZERO[0], mean, 1 / total), add(gaussian.ZERO[1], covariance, 1 / total**2)


@Direct
@kernel
def _fuse(clusters: Floats, boxes: Floats, lines: Floats, method: int) -> None:
    """Fill each cluster's position in metres, and its covariance. `lines` is `auxiliary_lines`'."""
    for cluster in clusters:
        is_plain = method == COVARIANCE
        fused = mean_of_boxes(cluster) if is_plain else _weighted(cluster, boxes, lines, method)
        cluster[c.GROUND_X], cluster[c.GROUND_Y] = fused[0]
        cluster[c.GROUND_XX], cluster[c.GROUND_XY], _, cluster[c.GROUND_YY] = fused[1]


@Direct
@kernel
def _sum_embeddings(boxes: Floats, embeddings: Floats, totals: Floats) -> None:
    """Add each box's row of (boxes, D) `embeddings` to its cluster's in (clusters, D) `totals`."""
    for j in range(len(boxes)):
        if boxes[j, m.CLUSTER] != NOBODY:
            total, embedding = totals[int(boxes[j, m.CLUSTER])], embeddings[j]
            for k in range(len(total)):
                total[k] += embedding[k]


@Direct
@kernel
def _fit_errors(clusters: Floats, boxes: Floats, errors: Floats, settings: Records) -> None:
    """Update the VIEW_ERRORS from how far each box is from the others in its cluster."""
    rules, excess, count = settings[0], 0.0, 0.0
    for box in boxes:
        if box[m.NEXT] == NOBODY or clusters[int(box[m.CLUSTER]), m.SUPPORT] <= 0.0:
            continue
        own = gaussian_at(box, m.INFORMATION)
        rest = plus(gaussian_at(clusters[int(box[m.CLUSTER])], m.TOTAL_INFORMATION), own, -1.0)
        position = from_information(own)
        squared = gaussian.squared_mahalanobis(position, from_information(rest))
        excess, count = excess + (1.0 if squared > rules.target_distance else -1.0), count + 1
        partner = from_information(gaussian_at(boxes[int(box[m.NEXT])], m.INFORMATION))
        deviation = distance(position[0], partner[0]) - errors[MEAN_GAP]
        variance = errors[GAP_DEVIATION] ** 2
        variance += (deviation**2 - variance) / rules.sample_count
        errors[MEAN_GAP] += deviation / rules.sample_count
        errors[GAP_DEVIATION] = max(sqrt(variance), MIN_GAP_DEVIATION)
    noise = errors[NOISE] * exp(excess / (rules.sample_count + count))
    errors[NOISE] = min(max(noise, rules.min_noise), rules.max_noise)


def fused_positions(
    cameras: Sequence[Camera], xy: Floats, covariances: Floats, method: str = "covariance"
) -> Floats:
    """(N, 2) positions from each camera's (N, cameras, 2), which are NaN where it has none."""
    if method not in METHODS:
        raise unknown_name("fusion", method, METHODS)
    cluster, camera = np.nonzero(np.isfinite(xy).all(axis=-1))
    boxes = Table(np.zeros((len(cluster), width_of(m.BOX_COLUMNS))), m.BOX_COLUMNS)
    precision = np.linalg.inv(covariances[cluster, camera])
    weighted = (precision @ xy[cluster, camera, :, None])[..., 0]
    boxes["information"] = np.hstack([weighted, precision.reshape(-1, 4)[:, [0, 1, 3]]])
    boxes["next"] = np.where(np.diff(cluster, append=-1), NOBODY, np.arange(len(cluster)) + 1)
    boxes["camera"] = camera
    fused = Table(np.zeros((len(xy), width_of(m.FUSED_COLUMNS))), m.FUSED_COLUMNS)
    seen, first_boxes = np.unique(cluster, return_index=True)
    fused["_first_box"] = NOBODY
    fused["_first_box"][seen] = first_boxes
    np.add.at(fused["_information"], cluster, boxes["information"])
    _fuse.call(fused.data, boxes.data, auxiliary_lines(cameras), METHODS.index(method))
    return fused.xy
