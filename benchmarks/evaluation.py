"""Time scoring against TrackEval, and check on every suite that the two agree."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import oracle
from printing import print_header, print_row, seconds

SIZES = (10_000, 100_000, 1_000_000)  # true boxes
IN_VIEW, LIFE = 50, 500  # people, and the frames that each stays
NAME, REAL = "MOT17-sim", "MOT17-13"
REAL_FRAMES, PASSES = 750, 5


def write_sequence(folder: Path, truth: np.ndarray, results: np.ndarray) -> Path:
    """Rows of frame, ID, left, top, width and height; the truth's also have a flag and a class."""
    for part in (f"truth/{NAME}/gt", "results"):
        (folder / part).mkdir(parents=True)
    sequence = folder / "truth" / NAME
    (sequence / "seqinfo.ini").write_text(f"[Sequence]\nseqLength={truth[:, 0].max():.0f}\n")
    box = "%d,%d,%.2f,%.2f,%.2f,%.2f"
    np.savetxt(sequence / "gt" / "gt.txt", truth, f"{box},%d,%d,1")
    np.savetxt(folder / "results" / f"{NAME}.txt", results, f"{box},1,-1,-1,-1")
    return folder


def simulated(boxes: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Walkers at 1080p, one in 20 a distractor. Results jitter, miss 5% and switch now and then."""
    random = np.random.default_rng(seed)
    frame, seat = np.divmod(np.arange(boxes), IN_VIEW)
    turn, age = np.divmod(frame + seat * LIFE // IN_VIEW, LIFE)
    person = turn * IN_VIEW + seat
    start, end = random.uniform(0, (1860, 930), (2, person.max() + 1, 2))[:, person]
    xywh = np.column_stack([start + (end - start) * age[:, None] / LIFE, [(60, 150)] * boxes])
    is_scored = person % 20 > 0
    truth = np.column_stack([frame + 1, person + 1, xywh, is_scored, np.where(is_scored, 1, 8)])
    track = 2 * person + (age > random.uniform(0, 2 * LIFE, person.max() + 1)[person])
    results = np.column_stack([frame + 1, track + 1, xywh + random.normal(0, 3, xywh.shape)])
    return truth, results[random.random(boxes) >= 0.05]


def tracked(data: Path) -> tuple[np.ndarray, np.ndarray]:
    """The start of a real sequence, and the default tracker's results on it."""
    from entrants import entrant
    from suites import SUITES

    clips = SUITES["mot17-frcnn"].load(data)
    clip = next(clip for clip in clips if clip.name.startswith(REAL))[:REAL_FRAMES]
    truth, results = (
        np.column_stack([r.frames, r.ids, r.xyxy[:, :2], r.xyxy[:, 2:] - r.xyxy[:, :2]])
        for r in (clip.truth, entrant("adaptive").run(clip))
    )
    return np.column_stack([truth, clip.truth.scores, clip.truth.class_ids]), results


def score(scorer: str, folder: Path):
    if scorer == "trackeval":
        return oracle.from_files(folder / "truth", folder / "results", "MOT17", [NAME])
    import trackkit

    return trackkit.evaluate(folder / "truth", folder / "results").combined.to_dict()


def measure(scorer: str, folder: Path, warm_up: Path, passes: int) -> None:
    """Runs in a process of its own, so that the peak memory is this scorer's."""
    score(scorer, warm_up)
    times = []
    for _ in range(passes):
        started = time.perf_counter()
        scores = score(scorer, folder)
        times.append(time.perf_counter() - started)
    print(json.dumps([min(times), peak_megabytes(), scores]))


def peak_megabytes() -> float:
    """Linux only. getrusage would include the parent's peak."""
    status = Path("/proc/self/status")
    return (
        int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024 if status.exists() else np.nan
    )


def print_speed(data: Path, sizes: list[int]) -> None:
    cases = {f"{REAL}, {REAL_FRAMES} frames": lambda: tracked(data)}
    cases |= {f"{size:,} boxes": lambda size=size: simulated(size) for size in sizes}
    columns = "seconds", "TrackEval's", "times as fast", "MB", "TrackEval's", "`trackkit eval`, s"
    print_header("from files to scores", *columns, "largest difference")
    with tempfile.TemporaryDirectory() as root:
        warm_up = write_sequence(Path(root, "warm-up"), *simulated(1000))
        score("trackkit", warm_up)  # compiling is not measured
        for k, (label, make) in enumerate(cases.items()):
            truth, results = make()
            folder = write_sequence(Path(root, str(k)), truth, results)
            passes = str(PASSES if len(truth) <= 100_000 else 1)
            (ours, memory, scores), (theirs, their_memory, expected) = (
                json.loads(run(__file__, "--measure", scorer, folder, warm_up, passes))
                for scorer in ("trackkit", "trackeval")
            )
            files = folder / "truth", folder / "results"
            whole = seconds(lambda files=files: run("-m", "trackkit", "eval", *files))
            times = f"{ours:.3f}", f"{theirs:.3f}", f"{theirs / ours:.1f}"
            megabytes = f"{memory:.0f}", f"{their_memory:.0f}"
            print_row(label, *times, *megabytes, whole, f"{oracle.gap(scores, expected):.0e}")


def run(*arguments: object) -> str:
    return subprocess.check_output([sys.executable, *map(str, arguments)], text=True)


def print_agreement(data: Path, names: list[str] | None) -> None:
    from entrants import entrant
    from suites import SUITES, available

    from trackkit.training.clips import pooled

    print_header("suite", "HOTA of `adaptive`", "largest difference from TrackEval")
    for name, clips in available(data, names or list(SUITES)):
        runs = [(clip, entrant("adaptive").run(clip)) for clip in clips]
        ours = pooled(clip.score(found) for clip, found in runs)
        theirs = oracle.scores_of(oracle.prepared(c.truth, found, c.rules) for c, found in runs)
        print_row(name, ours["HOTA"], f"{oracle.gap(ours, theirs):.0e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the sequences somewhere in it")
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES, help="true boxes")
    parser.add_argument("--agreement", action="store_true", help="compare scores, not times")
    parser.add_argument("--suites", nargs="+", metavar="NAME", help="for --agreement")
    arguments = parser.parse_args()
    if arguments.agreement:
        print_agreement(arguments.data, arguments.suites)
    else:
        print_speed(arguments.data, arguments.sizes)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(sys.argv[2], Path(sys.argv[3]), Path(sys.argv[4]), int(sys.argv[5]))
    else:
        main()
