"""Our recipes and the installed peers behind one interface. Peers keep their default settings."""

import logging
import runpy
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

import trackkit
from trackkit.evaluation import Scores
from trackkit.io import Trajectories, read_warps
from trackkit.recipes import RECIPES
from trackkit.training.clips import Clip, pooled


@dataclass
class Entrant:
    """Only the function that `start` returns is timed; converting input and output is not."""

    start: Callable[[float], Callable[[Any], Any]]  # fps -> update
    convert: Callable[[np.ndarray], Any] = np.copy
    read: Callable[[Any], tuple[Any, Any]] = lambda rows: (rows[:, 4], rows[:, :4])  # ids, boxes
    takes_warps: bool = False

    def run(self, clip: Clip) -> Trajectories:
        update = self.start(clip.fps)
        warps = read_warps(clip.folder / "gmc.txt") if self.takes_warps else None
        frames, ids, boxes = [], [], []
        for frame, detections in zip(clip.frames, clip.detections, strict=True):
            extra = {"warp": warps.get(frame)} if warps else {}
            result = update(self.convert(detections), **extra)
            if len(result):
                found_ids, found_boxes = self.read(result)
                frames += [frame] * len(found_ids)
                ids += list(found_ids)
                boxes += list(found_boxes)
        frames, ids = np.array(frames, np.int64), np.array(ids, np.int64)
        boxes = np.array(boxes, np.float64).reshape(-1, 4)
        return Trajectories(frames, ids, boxes, np.ones(len(ids)), np.zeros_like(ids))[ids >= 0]

    def score(self, clips: list[Clip]) -> Scores:
        return pooled([clip.score(self.run(clip)) for clip in clips])


def ours(recipe: Any, warps: bool = False, **options: Any) -> Entrant:
    """A recipe's name, a TOML file or a `Recipe`."""
    return Entrant(
        start=lambda fps: trackkit.create_tracker(recipe, fps=fps, **options).update,
        read=lambda tracks: (tracks.ids, tracks.xyxy),
        takes_warps=warps,
    )


def _pyxtrackers(name: str) -> Entrant:
    from pyxtrackers import BYTETracker, OCSort, Sort

    build = {  # with the papers' thresholds, as our recipes have them
        "sort": lambda fps: Sort(),
        "bytetrack": lambda fps: BYTETracker(None, round(fps), track_thresh=0.6, match_thresh=0.9),
        "ocsort": lambda fps: OCSort(det_thresh=0.6),
    }[name]
    floor = 0.3 if name == "sort" else -np.inf  # SORT itself has no score threshold
    return Entrant(lambda fps: build(fps).update, lambda rows: rows[rows[:, 4] >= floor, :5].copy())


def _ioutrack(name: str) -> Entrant:
    from ioutrack import ByteTrack

    return Entrant(lambda fps: ByteTrack().update, lambda rows: rows[:, :5].astype(np.float32))


def _roboflow(name: str) -> Entrant:
    import supervision
    import trackers

    build = {
        "bytetrack": trackers.ByteTrackTracker,
        "ocsort": trackers.OCSORTTracker,
        "botsort": partial(trackers.BoTSORTTracker, enable_cmc=False),
        "cbiou": trackers.CBIoUTracker,
    }[name]
    return Entrant(
        lambda fps: build(frame_rate=fps).update,
        lambda rows: supervision.Detections(rows[:, :4].copy(), confidence=rows[:, 4].copy()),
        lambda found: (found.tracker_id, found.xyxy),
    )


def _ultralytics(name: str) -> Entrant:
    from ultralytics.engine.results import Boxes
    from ultralytics.trackers.track import TRACKER_MAP
    from ultralytics.utils import ROOT, YAML

    settings = YAML.load(ROOT / "cfg" / "trackers" / f"{name}.yaml") | {"gmc_method": None}
    return Entrant(
        lambda fps: TRACKER_MAP[name](SimpleNamespace(**settings)).update,
        lambda rows: Boxes(rows.astype(np.float32), (1080, 1920)),
    )


def _boxmot(name: str) -> Entrant:
    import boxmot

    logging.disable(logging.INFO)
    blind = {"use_cmc": False, "use_embeddings": False}
    build = {
        "bytetrack": lambda fps: boxmot.ByteTrack(frame_rate=round(fps)),
        "botsort": lambda fps: boxmot.BotSort(frame_rate=round(fps), **blind),
        "boosttrack": lambda fps: boxmot.BoostTrack(**blind),
        "occluboost": lambda fps: boxmot.OccluBoost(**blind),
    }[name]
    return Entrant(lambda fps: build(fps).update, lambda rows: rows.astype(np.float32))


PEERS = {  # the name in tables: the module, the adapter and its trackers
    "pyx": ("pyxtrackers", _pyxtrackers, ["sort", "bytetrack", "ocsort"]),
    "ioutrack": ("ioutrack", _ioutrack, ["bytetrack"]),
    "roboflow": ("trackers", _roboflow, ["bytetrack", "ocsort", "botsort", "cbiou"]),
    "ultralytics": ("ultralytics", _ultralytics, ["bytetrack", "botsort", "tracktrack"]),
    "boxmot": ("boxmot", _boxmot, ["bytetrack", "botsort", "boosttrack", "occluboost"]),
}


def installed_peers() -> list[str]:
    return [
        f"{peer}:{tracker}"
        for peer, (module, _, trackers) in PEERS.items()
        if find_spec(module)
        for tracker in trackers
    ]


def everyone() -> list[str]:
    return [*RECIPES, *installed_peers()]


def declared_in(file: str) -> dict[str, Any]:
    """The `TRACKERS` of a user's Python file, as recipes."""
    sys.path.append(str(Path(file).parent))  # for modules beside it
    trackers = runpy.run_path(file).get("TRACKERS") if Path(file).is_file() else None
    if not (trackers and isinstance(trackers, dict)):
        raise SystemExit(f"Error: {file} must exist, and set TRACKERS = {{name: tracker, ...}}.")
    return {f"{file}, {name}": getattr(each, "recipe", each) for name, each in trackers.items()}


def expanded(names: list[str]) -> list[str]:
    """With each Python file replaced by the names of its trackers."""
    return [each for n in names for each in (declared_in(n) if n.endswith(".py") else [n])]


def is_peer(name: str) -> bool:
    return name.partition(":")[0] in PEERS


def entrant(name: str) -> Entrant:
    """For bytetrack, my.toml, botsort+gmc (given gmc.txt), pyx:ocsort, or one from `expanded`."""
    if is_peer(name):
        peer, _, tracker = name.partition(":")
        return PEERS[peer][1](tracker)
    if ".py, " in name:
        return ours(declared_in(name.partition(".py, ")[0] + ".py")[name])
    return ours(name.removesuffix("+gmc"), warps=name.endswith("+gmc"))
