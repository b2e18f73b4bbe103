"""The cross-video paper's two experiments, on two facing cameras of each real rig."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from multicam import Recording, real_recordings
from printing import print_header, print_row

from trackkit import Camera
from trackkit.association.solver import optimal
from trackkit.geometry.overlap import feet_of
from trackkit.multicam.constraint import CoordinateConstraint
from trackkit.multicam.fusion import fused_positions

SURE, OVERLAP = 0.5, 2.0  # a score; the metres that cropped views share


@dataclass
class LabelledBox:
    box: np.ndarray
    xy: np.ndarray
    embedding: np.ndarray


def labelled(recording: Recording, name: str) -> dict[int, dict[int, LabelledBox]]:
    """By frame and true ID, the sure box whose feet are nearest where that person stands."""
    camera, frames = recording.cameras[name], {}
    for frame, _, detections in recording.steps:
        found, truth = detections[name], recording.truth[recording.truth.frames == frame]
        found = found[found.scores >= SURE]
        feet, heights = feet_of(found.xyxy), found.xyxy[:, 3] - found.xyxy[:, 1]
        misses = (
            np.linalg.norm((camera.to_image(truth.xy)[:, None] - feet) * (2, 1), axis=-1) / heights
        )
        xy = camera.to_ground(feet)
        frames[frame] = {
            truth.ids[i]: LabelledBox(
                found.xyxy[j],
                xy[j],
                found.embeddings[j] / max(np.linalg.norm(found.embeddings[j]), 1e-9),
            )
            for i, j in zip(*optimal(np.nan_to_num(misses, nan=9), 0.3), strict=True)
        }
    return frames


def matching_accuracy(ours: dict, theirs: dict) -> list[float]:
    """Percent right by appearance, position and both. The first half fits the error model."""
    frames = sorted(ours)
    early, late = frames[: len(frames) // 2], frames[len(frames) // 2 :]
    pairs = [
        (ours[f][k].xy, theirs[f][k].xy) for f in early for k in ours[f].keys() & theirs[f].keys()
    ]
    constraint, right = CoordinateConstraint.fit(*zip(*pairs, strict=True)), []
    for frame in (f for f in late if len(theirs[f]) > 1):
        ids, candidates = list(theirs[frame]), list(theirs[frame].values())
        for person in ours[frame].keys() & theirs[frame].keys():
            target = ours[frame][person]
            alike = np.array([[target.embedding @ each.embedding for each in candidates]])
            hidden = alike == 0  # these have no signature
            alike[hidden] = 1 if hidden.all() else alike[~hidden].mean()
            near = constraint([target.xy], [each.xy for each in candidates])
            right.append([ids[scores.argmax()] == person for scores in (alike, near, alike * near)])
    return list(100 * np.mean(right, axis=0))


def cropped(camera: Camera, far_edge: np.ndarray) -> Camera:
    """The view without the rows above a ground point."""
    top = round(camera.to_image([far_edge])[0, 1])
    shift = np.array([[1, 0, 0], [0, 1, -top], [0, 0, 1]])
    size = camera.image_size[0], camera.image_size[1] - top
    return Camera(shift @ camera.projection, image_size=size)


def position_errors(
    recording: Recording, names: list[str], views: list[dict]
) -> dict[str, list[float]]:
    """RMSE, mean and maximum error where cropped views overlap, and the largest hand-over jump."""
    cameras = [recording.cameras[name] for name in names]
    middle, axis = recording.truth.xy.mean(axis=0), (cameras[1].position - cameras[0].position)[:2]
    edges = (middle + side * OVERLAP / 2 * axis / np.linalg.norm(axis) for side in (1, -1))
    crops = [cropped(camera, edge) for camera, edge in zip(cameras, edges, strict=True)]
    rows = []  # frame's index, ID, true position, and each view's position and box
    for index, frame in enumerate(sorted(views[0])):
        truth = recording.truth[recording.truth.frames == frame]
        for person, xy in zip(truth.ids, truth.xy, strict=True):
            if all(person in view[frame] for view in views):
                rows.append((index, person, xy, [view[frame][person] for view in views]))
    true = np.array([row[2] for row in rows])
    shown = np.column_stack([crop.sees(true) for crop in crops])
    places = np.array([[s.xy for s in row[3]] for row in rows])
    boxes = np.array([[s.box for s in row[3]] for row in rows])
    covariances = np.stack(
        [
            c.ground_covariance(
                feet_of(boxes[:, k]), (boxes[:, k, 3:] - boxes[:, k, 1:2]) * (0.03, 0.05)
            )
            for k, c in enumerate(cameras)
        ],
        axis=1,
    )
    places[~shown] = np.nan
    estimates = {"one camera": np.where(shown[:, :1], places[:, 0], places[:, 1])}
    for method in ("mean", "auxiliary_line", "covariance"):
        estimates[method.replace("_", " ")] = fused_positions(crops, places, covariances, method)
    row_of = {row[:2]: k for k, row in enumerate(rows)}
    steps = np.array(
        [(k, row_of[i + 1, p]) for (i, p), k in row_of.items() if (i + 1, p) in row_of]
    )
    steps = steps[(shown[steps[:, 0]] != shown[steps[:, 1]]).any(axis=1)]
    results = {}
    for name, xy in estimates.items():
        errors = np.linalg.norm(xy - true, axis=1)[shown.all(axis=1)]
        jumps = np.linalg.norm((xy - true)[steps[:, 1]] - (xy - true)[steps[:, 0]], axis=1)
        results[name] = [
            np.sqrt(np.mean(errors**2)),
            errors.mean(),
            errors.max(),
            np.nanmean(jumps),
            np.nanmax(jumps),
        ]
    return results


def facing_pair(recording: Recording) -> list[str]:
    """The first camera, and the one furthest from it."""
    first, *others = recording.cameras
    where = {name: camera.position for name, camera in recording.cameras.items()}
    return [first, max(others, key=lambda name: np.linalg.norm(where[name] - where[first]))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with CMC/, Terrace/ and models/")
    sites = []
    for each in real_recordings(parser.parse_args().data):
        names = facing_pair(each)
        sites.append((each, names, [labelled(each, name) for name in names]))
    print_header("% matched rightly", "appearance", "position", "both")
    for each, _, views in sites:
        print_row(each.name, *matching_accuracy(*views))
    print()
    print_header("metres", "position from", "RMSE", "mean", "maximum", "mean jump", "largest jump")
    for site in sites:
        for name, figures in position_errors(*site).items():
            print_row(site[0].name, name, *figures)
