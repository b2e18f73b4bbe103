"""The benchmark suites: which sequences, detections and frames, scored by which rules."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from trackkit import InputError, iter_tracks
from trackkit.core.files import replacing
from trackkit.evaluation import Rules
from trackkit.io import SequenceFolder
from trackkit.simulation import simulate
from trackkit.training.clips import Clip


@dataclass(frozen=True)
class Suite:
    prefix: str | tuple[str, ...]  # of the sequences' names
    detections: str  # a file in each sequence's det/, or a model in models/ to run on its frames
    second_half: bool = False  # the usual validation split of MOT17's training videos
    step: int = 1

    def load(self, data: Path) -> list[Clip]:
        found = list(find_sequences(data, self.prefix))
        # A data set's training split may be there too, with labels only.
        sequences = [each for each in found if (each.path / "det").is_dir()] or found
        if not sequences:
            raise InputError(f"{data} has no {self.prefix} sequences with ground truth.")
        return [self._clip(sequence, data) for sequence in sequences]

    def _clip(self, sequence: SequenceFolder, data: Path) -> Clip:
        path = sequence.path / "det" / self.detections
        if self.detections.endswith(".onnx"):
            path = detected(sequence, data / "models" / self.detections)
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        first = sequence.length // 2 + 1 if self.second_half else 0
        return Clip.read(sequence, path)[first :: self.step]


@dataclass(frozen=True)
class FolderSuite:
    """Every sequence in a data set's folder, once for each file of detections."""

    folder: str
    detections: str  # a pattern in each sequence's det/

    def load(self, data: Path) -> list[Clip]:
        clips = []
        for sequence in find_sequences(data / self.folder, ""):
            files = sorted((sequence.path / "det").glob(self.detections))
            for file in files:
                name = sequence.path.name + f"-{file.stem}" * (len(files) > 1)
                clips.append(replace(self._clip(sequence, file), name=name))
        if not clips:
            raise InputError(f"{data / self.folder} has no sequences with det/{self.detections}.")
        return clips

    def _clip(self, sequence: SequenceFolder, file: Path) -> Clip:
        return Clip.read(sequence, file, "mot15")


class KittiCars(FolderSuite):
    """Column 8 is 3 for a car and 8 for the rest, which are distractors. Not KITTI's own rules."""

    CAR, OTHER = 3, 8

    def _clip(self, sequence: SequenceFolder, file: Path) -> Clip:
        clip, rows = super()._clip(sequence, file), np.loadtxt(file, delimiter=",", ndmin=2)
        cars = rows[rows[:, 7] == self.CAR]
        corners = cars[:, 2:4], cars[:, 2:4] + cars[:, 4:6]
        table = np.column_stack([*corners, cars[:, 6], np.zeros(len(cars))])
        detections = [table[cars[:, 0] == frame] for frame in clip.frames]
        rules = Rules("KITTI cars", (self.OTHER,), scored_class=self.CAR)
        return replace(clip, detections=detections, rules=rules)


class Traffic:
    """Cars seen from a car. It needs no data, and no training uses these seeds."""

    def load(self, data: Path) -> list[Clip]:
        drives = (
            simulate((10**9, k), "driving", fps=10, frames=400, scores="probability")
            for k in range(12)
        )
        return [replace(Clip.of_scene(s), name=f"drive-{k}") for k, s in enumerate(drives)]


WITH_VIDEO = ("PETS09-S2L1", "MOT17-09", "MOT17-11")
SUITES = {
    "mot17": Suite("MOT17", "yolox_x_ablation.txt", second_half=True),
    "mot17-5fps": Suite("MOT17", "yolox_x_ablation.txt", second_half=True, step=6),
    "mot17-frcnn": Suite("MOT17", "det.txt"),
    "mot20": Suite("MOT20", "yolox_x_mot20.txt"),
    "pets": Suite("PETS09-S2L1", "sort_frcnn.txt"),
    "dance": Suite("dancetrack", "det.txt"),
    "kitti-car": KittiCars("KITTI", "det.txt"),
    "city": FolderSuite("CityFlow", "*.txt"),
    "sports": FolderSuite("SportsMOT", "det.txt"),
    "drone": FolderSuite("UAVDT", "simulated.txt"),
    "bees": FolderSuite("BEE24", "simulated.txt"),
    "mot17-sdp": Suite("MOT17", "sdp.txt"),
    "mot20-yolov10": Suite("MOT20", "yolov10x.txt"),
    "mot20-public": Suite("MOT20", "det.txt"),
    "pets-acf": Suite("PETS09", "det.txt"),
    "eth": Suite("ETH", "sort_frcnn.txt"),
    "videos-yolox": Suite(WITH_VIDEO, "yolox_nano.onnx"),
    "videos-yolov8": Suite(WITH_VIDEO, "yolov8n_int8.onnx"),
    "soccer": FolderSuite("SoccerNet", "det.txt"),
    "simulated-traffic": Traffic(),
}


def detected(sequence: SequenceFolder, weights: Path) -> Path:
    """A file of the people that a model finds in a sequence. It is made once, and cached."""
    path = user_cache_path("trackkit") / "benchmarks" / f"{sequence.name}-{weights.stem}.txt"
    if not path.exists():
        name = "yolox" if weights.name.startswith("yolox") else "yolov8"
        frames = iter_tracks(sequence.path, detector=name, weights=weights, classes="person")
        rows = [
            [frame.number, -1, x1, y1, x2 - x1, y2 - y1, score]
            for frame in frames
            for (x1, y1, x2, y2), score in zip(
                frame.detections.xyxy, frame.detections.scores, strict=True
            )
        ]
        with replacing(path) as draft:
            np.savetxt(draft, rows, "%g", ",")
    return path


def find_sequences(data: Path, prefix: str | tuple[str, ...]) -> Iterator[SequenceFolder]:
    """Sequences with ground truth, up to three folders down as in the official downloads."""
    folders = [
        info.parent for depth in range(4) for info in data.glob("*/" * depth + "seqinfo.ini")
    ]
    for folder in sorted(folders):
        # MOT17 ships every video three times, once for each public detector.
        if folder.name.startswith(prefix) and not folder.name.endswith(("-DPM", "-SDP")):
            sequence = SequenceFolder.find(folder)
            if sequence.ground_truth:
                yield sequence


def available(data: Path, names: list[str]) -> Iterator[tuple[str, list[Clip]]]:
    """The named suites that this data folder has the files for. None at all is an error."""
    found = False
    for name in names:
        try:
            clips = [crowd(int(name[5:]))] if name.startswith("crowd") else SUITES[name].load(data)
        except InputError as error:
            print(f"Leaving out {name}: {error}", file=sys.stderr)
            continue
        found = True
        print(f"{name}: {', '.join(clip.name for clip in clips)}", file=sys.stderr)
        yield name, clips
    if not found:
        raise SystemExit(f"Nothing to run in {data}.")


def crowd(count: int, frames: int | None = None, seed: int = 0) -> Clip:
    """Simulated walkers of 40 x 100 px at a fixed density; 5% missed and 15% low-scored."""
    frames = frames or int(np.clip(40_000 // count, 10, 100))
    random = np.random.default_rng(seed)
    position = random.uniform(0, 170 * count**0.5, (count, 2))
    velocity = random.normal(0, 2, (count, 2))
    detections = []
    for _ in range(frames):
        velocity += random.normal(0, 0.1, (count, 2))
        position += velocity
        boxes = np.hstack([position, position + np.array([40, 100])])
        boxes += random.normal(0, 1, (count, 4))
        low = random.random(count) < 0.15
        scores = np.where(low, random.uniform(0.15, 0.5, count), random.uniform(0.75, 0.98, count))
        rows = np.column_stack([boxes, scores, np.zeros(count)])
        detections.append(random.permutation(rows[random.random(count) >= 0.05]))
    return Clip(f"crowd{count}", 30, range(1, frames + 1), detections)
