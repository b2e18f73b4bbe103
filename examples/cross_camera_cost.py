"""A cost of your own across cameras: players of two teams keep their IDs through a tackle."""

import numpy as np

from trackkit import Detections, MultiCameraTracker
from trackkit.parts import CoordinateConstraint, Stage, Table
from trackkit.simulation.site import boxes_of, ring

cameras = ring(count=3, side=8.0)


def views(red: list[float], blue: list[float]) -> dict[str, Detections]:
    """What each camera detects, with a team for each box."""
    xy, teams = np.array([red, blue]), {"team": ["red", "blue"]}
    return {
        name: Detections(boxes_of(camera, xy), [0.9, 0.9], data=teams)
        for name, camera in cameras.items()
    }


def other_team(tracks: Table, detections: Table) -> np.ndarray:
    """Forbid a fused detection for a track of the other team."""
    return np.where(tracks["team"][:, None] == detections["team"], 0.0, np.inf)


distance = CoordinateConstraint(mean=0.3, deviation=0.5)
for name, cost in [("distance", distance), ("distance and team", distance + other_team)]:
    tracker = MultiCameraTracker(cameras, fps=2, stages=[Stage(cost, max_cost=4.0)])
    before = tracker.update(views(red=[3.5, 4], blue=[4.5, 4]))
    after = tracker.update(views(red=[4.5, 4], blue=[3.5, 4]))  # they swap places
    was, now = (people.ids[people["team"] == "red"][0] for people in (before, after))
    print(f"By {name}, red {'keeps' if was == now else 'loses'} its ID")
