"""From video to answers: the pipeline's speed and memory, and the errors of its counts."""

import argparse
import resource
import tempfile
from functools import partial
from pathlib import Path

import av
import numpy as np
from printing import print_header, print_row, seconds

import trackkit
from trackkit.counting import Counter, Line
from trackkit.io import open_source, read_tracks
from trackkit.pipeline.threads import prefetched, spread

PETS = "PETS09/PETS09-S2L1"
MODELS = {"yolox": "models/yolox_nano.onnx", "yolov8": "models/yolov8n_int8.onnx"}
LINES = {f"x = {x}": Line([[x, -1000], [x, 2000]]) for x in (192, 384, 576)}
LINES |= {f"y = {y}": Line([[-1000, y], [2000, y]]) for y in (250, 350)}


def speed(data: Path, folder: Path) -> None:
    print_header(
        "frames a second",
        "decode and detect in a loop",
        "the same, overlapped",
        "`track`",
        "with `--render`",
        "Ultralytics' `model.track`",
    )
    for video in (data / PETS / "video.avi", data / "MOT17/MOT17-09/video.mp4"):
        for name, weights in MODELS.items():
            rates = [f"{rate:.1f}" for rate in frame_rates(video, name, data / weights, folder)]
            print_row(f"{video.parent.name}, {Path(weights).stem}", *[*rates, ""][:5])


def frame_rates(video: Path, name: str, weights: Path, folder: Path) -> list[float]:
    from ultralytics import YOLO

    detect, out = trackkit.create_detector(name, weights, classes="person"), folder / "t.txt"
    narrow, threads = detect.side_by_side()
    jobs = [
        lambda source: list(map(detect, images_of(source))),
        lambda source: list(spread(narrow, prefetched(images_of(source)), threads)),
        lambda source: trackkit.track(source, detector=detect, out=out),
        lambda source: trackkit.track(source, detector=detect, out=out, render=folder / "t.mp4"),
    ]
    if name == "yolov8":
        peer = YOLO(weights, task="detect")
        options = {"tracker": "bytetrack.yaml", "verbose": False}
        jobs.append(
            lambda source: [len(r) for r in peer.track(source, stream=True, classes=[0], **options)]
        )
    for job in jobs:
        job(looped(video, folder))  # to warm up
    turns = [[seconds(partial(job, video)) for job in jobs] for _ in range(2)]
    return list(open_source(video).length / np.min(turns, axis=0))


def images_of(video: Path):
    return (image for _, image in open_source(video).frames)


def looped(video: Path, folder: Path, packets: int = 10) -> Path:
    """The video, cut short or looped to so many frames, without encoding it again."""
    path, count = folder / f"{packets}{video.suffix}", 0
    with av.open(video) as source, av.open(path, "w") as target:
        stream = source.streams.video[0]
        copy = target.add_stream_from_template(stream)
        coded = [p for p in source.demux(stream) if p.size]
        span = sum(p.duration for p in coded)
        for count in range(packets):
            loop, original = count // len(coded), coded[count % len(coded)]
            packet = av.Packet(bytes(original))
            packet.pts, packet.dts = original.pts + loop * span, original.dts + loop * span
            packet.stream = copy
            packet.time_base = original.time_base
            packet.is_keyframe = original.is_keyframe
            target.mux(packet)
    return path


def memory(data: Path, folder: Path) -> None:
    hour = looped(data / PETS / "video.avi", folder, 7 * 3600)
    detect, peaks = trackkit.create_detector("yolox", data / MODELS["yolox"], classes="person"), []

    def watched(image):
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
        return detect(image)

    trackkit.track(
        hour,
        detector=watched,
        fps=7,
        out=folder / "t.csv",
        render=folder / "t.mp4",
        zones=Counter(LINES),
    )
    print_header("minutes of looped video", "5", "15", "30", "60")
    print_row("peak MB", *(round(peaks[7 * 60 * minutes - 1]) for minutes in (5, 15, 30, 60)))


def crossings(counter: Counter) -> np.ndarray:
    return np.array([[counter.count(name).ins, counter.count(name).outs] for name in LINES])


def true_crossings(data: Path) -> np.ndarray:
    truth, counter = read_tracks(data / PETS / "gt/gt.txt"), Counter(LINES)
    for tracks in truth[truth.scores != 0].by_frame(range(1, truth.frames.max() + 2), 7):
        counter.update(tracks)
    return crossings(counter)


def counts(data: Path, folder: Path) -> None:
    true = true_crossings(data)
    print_header("in / out", *LINES, "summed error")
    print_row("ground truth", *(f"{a} / {b}" for a, b in true), "")
    for name, weights in MODELS.items():
        boxes, video = folder / "boxes.csv", data / PETS / "video.avi"
        trackkit.track(
            video, detector=name, weights=data / weights, classes="person", save_detections=boxes
        )
        for refine in (False, True):
            trackkit.track(
                video, detections=boxes, fps=7, refine=refine, zones=(counter := Counter(LINES))
            )
            found = crossings(counter)
            error = f"{np.abs(found - true).sum() / true.sum():.1%}"
            print_row(
                Path(weights).stem + ", refined" * refine, *(f"{a} / {b}" for a, b in found), error
            )


def pixels(data: Path, folder: Path) -> None:
    print_header("detector", "tracker", "MOTA", "IDF1")
    for name, options in (
        ("yolox", {"tracker": "bytetrack"}),
        ("yolov8", {}),
        ("yolov8", {"refine": True}),
    ):
        detector = {"detector": name, "weights": data / MODELS[name], "classes": "person"}
        trackkit.track(
            data / PETS / "video.avi", fps=7, out=folder / "t.txt", **detector, **options
        )
        scores = trackkit.evaluate(data / PETS, folder / "t.txt")
        tracker = options.get("tracker", "adaptive")
        print_row(
            Path(MODELS[name]).stem,
            tracker + ", refined" * ("refine" in options),
            scores["MOTA"],
            scores["IDF1"],
        )


if __name__ == "__main__":
    tables = {table.__name__: table for table in (speed, memory, counts, pixels)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with PETS09/, MOT17/ and models/")
    parser.add_argument("table", choices=tables)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        tables[arguments.table](arguments.data, Path(scratch))
