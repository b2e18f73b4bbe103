"""One place from several views of a person."""

from collections.abc import Sequence
from itertools import combinations
from math import exp, isnan, sqrt

import numpy as np

from trackkit.arrays import Floats
from trackkit.association.solver import NOBODY
from trackkit.errors import unknown_name
from trackkit.geometry.camera import Camera
from trackkit.geometry.matrix2 import Vector, add, shift
from trackkit.jit import helper, kernel
from trackkit.multicam import columns as m
from trackkit.multicam.places import (
    NOTHING,
    Place,
    distance,
    flipped,
    place_at,
    plus,
    put_place,
    squared_sigmas,
)
from trackkit.multicam.sightings import GAP_DEVIATION, MEAN_GAP, NOISE
from trackkit.table import width_of

METHODS = ("covariance", "auxiliary_line", "mean")
COVARIANCE, AUXILIARY_LINE, MEAN = range(3)
MIN_NOISE, MAX_NOISE = 0.7, 3.0
PATIENCE = 300  # sightings over which the error model settles
USUAL_MISFIT = 1.15  # the median squared Mahalanobis distance that the noise is scaled to give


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
def _weighted(cluster: Floats, sightings: Floats, lines: Floats, method: int) -> Place:
    """With more than two views, each weighs its least share against any other."""
    (mean, covariance), total, j = NOTHING, 0.0, int(cluster[m.FIRST])
    while j != NOBODY:
        place, weight = flipped(place_at(sightings[j], m.TOLD)), 1.0
        other = int(cluster[m.FIRST]) if method == AUXILIARY_LINE else NOBODY
        while other != NOBODY:
            a, b = int(sightings[j, m.CAMERA]), int(sightings[other, m.CAMERA])
            if other != j:
                theirs = flipped(place_at(sightings[other], m.TOLD))[0]
                weight = min(weight, _share(place[0], theirs, lines[a, b], lines[b, a]) + 1e-9)
            other = int(sightings[other, m.NEXT])
        mean, covariance = shift(mean, place[0], weight), add(covariance, place[1], weight**2)
        total, j = total + weight, int(sightings[j, m.NEXT])
    return shift(NOTHING[0], mean, 1.0 / total), add(NOTHING[1], covariance, 1.0 / total**2)


@kernel
def fuse(clusters: Floats, sightings: Floats, lines: Floats, method: int) -> None:
    for cluster in clusters:
        if cluster[m.VIEWS] and method == COVARIANCE:
            put_place(cluster, m.PLACE, flipped(place_at(cluster, m.MEASURED)))
        elif cluster[m.VIEWS]:
            put_place(cluster, m.PLACE, _weighted(cluster, sightings, lines, method))


@kernel
def fit_errors(clusters: Floats, sightings: Floats, errors: Floats) -> None:
    """Learn from how far each view is from the others in its cluster."""
    excess = count = 0.0
    for sighting in sightings:
        if sighting[m.NEXT] == NOBODY or clusters[int(sighting[m.CLUSTER]), m.SUPPORT] <= 0.0:
            continue
        told = place_at(sighting, m.TOLD)
        others = plus(place_at(clusters[int(sighting[m.CLUSTER])], m.MEASURED), told, -1.0)
        is_far = squared_sigmas(flipped(told), flipped(others)) > USUAL_MISFIT
        excess, count = excess + (1.0 if is_far else -1.0), count + 1
        partner = place_at(sightings[int(sighting[m.NEXT])], m.TOLD)
        deviation = distance(flipped(told)[0], flipped(partner)[0]) - errors[MEAN_GAP]
        variance = errors[GAP_DEVIATION] ** 2
        errors[MEAN_GAP] += deviation / PATIENCE
        errors[GAP_DEVIATION] = max(sqrt(variance + (deviation**2 - variance) / PATIENCE), 0.05)
    noise = errors[NOISE] * exp(excess / (PATIENCE + count))
    errors[NOISE] = min(max(noise, MIN_NOISE), MAX_NOISE)


def fused_positions(
    cameras: Sequence[Camera], xy: Floats, covariances: Floats, method: str = "covariance"
) -> Floats:
    """(N, 2) positions from each camera's (N, cameras, 2), which are NaN where it has none."""
    if method not in METHODS:
        raise unknown_name("fusion", method, METHODS)
    person, camera = np.nonzero(np.isfinite(xy).all(axis=-1))
    information = np.linalg.inv(covariances[person, camera])
    told = np.column_stack(
        [
            (information @ xy[person, camera, :, None])[..., 0],
            information.reshape(-1, 4)[:, [0, 1, 3]],
        ]
    )
    sightings = np.zeros((len(person), width_of(m.SIGHTING_COLUMNS)))
    sightings[:, m.CAMERA], sightings[:, m.TOLD : m.TOLD + 5] = camera, told
    sightings[:, m.NEXT] = np.where(
        np.diff(person, append=-1) == 0, np.arange(len(person)) + 1, NOBODY
    )
    clusters = np.zeros((len(xy), m.CLUSTER_WIDTH))
    clusters[:, m.FIRST] = person.searchsorted(np.arange(len(xy)))
    clusters[:, m.PLACE : m.PLACE + 2] = np.nan
    clusters[:, m.VIEWS] = np.bincount(person, minlength=len(xy))
    np.add.at(clusters[:, m.MEASURED : m.MEASURED + 5], person, told)
    fuse(clusters, sightings, auxiliary_lines(cameras), METHODS.index(method))
    return clusters[:, m.PLACE : m.PLACE + 2]
