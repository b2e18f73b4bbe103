"""What an automatic stride saves and costs, and what tiles find."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from printing import print_header, print_row, seconds
from video import LINES, MODELS, PETS, images_of, looped

import trackkit
from trackkit.counting import Counter, Line
from trackkit.detectors import Tiled
from trackkit.geometry.overlap import iou_matrix
from trackkit.io import VideoWriter, open_source, read_detections, read_tracks

SEQUENCES = ("MOT17-09", "MOT17-11")
OURS = {
    "every frame": {},
    "`--stride 5 --lag 1`": {"stride": 5, "lag": 1},
    "`--stride auto`": {"stride": "auto"},
    "`--stride auto --refine`": {"stride": "auto", "refine": True},
}
PEERS = {"`model.track`": {}, "`model.track`, ByteTrack": {"tracker": "bytetrack.yaml"}}
GATES = {
    f"{PETS}/video.avi": [line.points for line in LINES.values()],
    "roads/junction.mp4": [[(100, 190), (330, 330)], [(400, 0), (400, 480)]],
    "roads/street.mp4": [[(320, 0), (320, 352)], [(0, 200), (640, 200)]],
    "roads/motorway.mp4": [[(0, 450), (1280, 450)], [(0, 550), (1280, 550)]],
}


def calls_in(saved: Path) -> int:
    """From the detections that an automatic stride saved."""
    rows = [line for line in saved.read_text().splitlines() if line[0].isdecimal()]
    return len({line.partition(",")[0] for line in rows})


def by_ultralytics(weights: Path, out: Path, options: dict, video: Path) -> None:
    from ultralytics import YOLO

    results = YOLO(weights, task="detect").track(
        video, stream=True, classes=[0], verbose=False, **options
    )
    rows = [
        [frame, track, x1, y1, x2 - x1, y2 - y1, 1]
        for frame, result in enumerate(results, 1)
        if result.boxes.is_track
        for x1, y1, x2, y2, track, *_ in result.boxes.data.tolist()
    ]
    np.savetxt(out, rows, "%g", ",")


def peers(data: Path, folder: Path, plot: Path | None) -> None:
    weights, out, saved = data / MODELS["yolov8"], folder / "t.txt", folder / "boxes.csv"
    common = {"weights": weights, "classes": "person", "out": out, "save_detections": saved}
    jobs = {name: partial(trackkit.track, **common, **own) for name, own in OURS.items()}
    jobs |= {name: partial(by_ultralytics, weights, out, own) for name, own in PEERS.items()}
    print_header("video", "run", "frames a second", "HOTA", "frames for each call")
    points = {}
    for sequence in SEQUENCES:
        video = data / "MOT17" / sequence / "video.mp4"
        length = open_source(video).length
        for name, job in jobs.items():
            job(looped(video, folder, 60))  # to warm up
            rate = length / seconds(partial(job, video))
            points[sequence, name] = rate, trackkit.evaluate(video.parent, out)["HOTA"]
            stride = length / calls_in(saved) if "stride" in name else 1.0
            print_row(sequence, name, f"{rate:.1f}", points[sequence, name][1], f"{stride:.1f}")
    if plot:
        save_plot(points, plot)


def save_plot(points: dict, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((9, 3.6), layout="constrained")
    for axes, sequence in zip(figure.subplots(1, len(SEQUENCES)), SEQUENCES, strict=True):
        for name, marker in zip([*OURS, *PEERS], "os^v+x", strict=True):
            label = ("trackkit, " if name in OURS else "Ultralytics' ") + name.replace("`", "")
            axes.scatter(*points[sequence, name], s=60, marker=marker, label=label)
        axes.set(title=sequence, xlabel="frames a second", ylabel="HOTA", xlim=(0, None))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path, dpi=100)


def counts(data: Path, folder: Path, plot: Path | None) -> None:
    columns = "frames a second", "with auto", "frames for each call", "crossings"
    print_header("video", "detector", *columns, "largest change in a count")
    saved = folder / "boxes.csv"
    for video, gates in GATES.items():
        own = {"classes": "person", "fps": 7} if video.startswith(PETS) else {}
        for name, weights in MODELS.items():
            detect, rates, found = trackkit.create_detector(name, data / weights), [], []
            for stride in (1, "auto"):
                counter = Counter({str(k): Line(gate) for k, gate in enumerate(gates)})
                options = own | {"detector": detect, "stride": stride, "save_detections": saved}
                trackkit.track(looped(data / video, folder, 60), **options)
                run = trackkit.track(data / video, zones=counter, **options)
                rates.append(f"{run.frames / run.seconds:.0f}")
                found.append([(c.ins, c.outs) for c in map(counter.count, counter.shapes)])
            every, auto = np.array(found)
            cells = f"{run.frames / calls_in(saved):.1f}", every.sum(), np.abs(auto - every).max()
            print_row(Path(video).parts[1], Path(weights).stem, *rates, *cells)


def idle(data: Path, folder: Path, plot: Path | None) -> None:
    """A noisy camera at 30 fps. A tenth of the time, one box crosses it or stands in it."""
    random, video, visits = np.random.default_rng(0), folder / "idle.mp4", []
    background = random.integers(60, 140, (9, 16, 1), np.uint8).repeat(40, 0).repeat(40, 1)
    noise = random.integers(0, 16, (7, 360, 640, 3), np.uint8)
    for length in random.permutation([6, 6, 6, 9, 15, 30, 60, 90, 120, 150] * 2):
        start = (visits[-1].stop if visits else 0) + random.integers(200, 685)
        visits.append(range(start, start + length))
    with VideoWriter(video, 30) as writer:
        for frame in range(10 * sum(map(len, visits))):
            image = background + noise[frame % len(noise)]
            for k, visit in enumerate(visits):
                if frame in visit:
                    x = 300 + (k % 2 == 0) * (k % 3 - 1) * 200
                    x += k % 2 * round(min(580 / len(visit), 50) * (frame - np.mean(visit)))
                    image[k % 4 * 90 : k % 4 * 90 + 60, x : x + 40] = (k % 3 * 90, k % 5 * 50, 255)
            writer.write(image)

    def detect(image):
        rows, columns = np.nonzero(image[..., 2] > 200)
        return [[columns.min(), rows.min(), columns.max(), rows.max(), 0.9]] if len(rows) else []

    out, saved = folder / "t.csv", folder / "boxes.csv"
    run = trackkit.track(video, detector=detect, stride="auto", out=out, save_detections=saved)
    rows, visits = read_tracks(out), [visit for visit in visits if visit.stop <= run.frames]
    ids = [set(rows.ids[np.isin(rows.frames - 1, visit)]) for visit in visits]
    print_header("frames", "for each call", "objects", "with one ID", "IDs")
    once = sum(len(each) == 1 for each in ids)
    print_row(run.frames, f"{run.frames / calls_in(saved):.1f}", len(visits), once, run.tracks)


def tiles(data: Path, folder: Path, plot: Path | None) -> None:
    sequence = data / "SoccerNet" / "SNMOT-116"
    truth, images = read_detections(sequence / "gt/gt.txt"), images_of(sequence / "video.mp4")
    frames = {k: image for k, image in enumerate(images, 1) if k % 10 == 1}
    plain = trackkit.create_detector("yolox", data / MODELS["yolox"], classes="person,sports ball")
    print_header("YOLOX-Nano", "recall", "precision", "ms a frame")
    for name, detect in (("whole frames", plain), ("`--tiles`", Tiled(plain))):
        found = []
        duration = seconds(partial(found.extend, map(detect, frames.values())))
        hits = [
            iou_matrix(truth.xyxy[truth.frames == k], boxes.xyxy[boxes.scores >= 0.3]) >= 0.5
            for k, boxes in zip(frames, found, strict=True)
        ]
        shares = (100 * np.concatenate([h.any(axis=a) for h in hits]).mean() for a in (1, 0))
        print_row(name, *shares, round(1000 * duration / len(frames)))


if __name__ == "__main__":
    tables = {table.__name__: table for table in (peers, counts, idle, tiles)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the videos and models/")
    parser.add_argument("table", choices=tables)
    parser.add_argument("--plot", type=Path, help="for peers: HOTA against speed")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        tables[arguments.table](arguments.data, Path(scratch), arguments.plot)
