"""The whole pipeline on a simulated scene: no network, no weights."""

from pathlib import Path

from trackkit.evaluation import Evaluation, evaluate
from trackkit.files import PathLike, replacing
from trackkit.io.video import VideoWriter
from trackkit.pipeline import simulation
from trackkit.pipeline.run import track
from trackkit.progress import with_progress

SCENE, TRACKS, VIDEO = "simulated-street", "demo-tracks.txt", "demo.mp4"


def demo(folder: PathLike, seed: int = 0, progress: bool = False) -> Evaluation:
    """Film a scene, track it from its pixels alone, and score the result."""
    scene, tracks, video = (Path(folder, name) for name in (SCENE, TRACKS, VIDEO))
    _film(scene, seed, progress)
    track(scene, detector="motion", out=tracks, render=video, progress=progress)
    return evaluate(scene, tracks)


def _film(scene: Path, seed: int, progress: bool) -> None:
    frames = with_progress(simulation.street(seed), "Simulating", simulation.FRAMES, progress)
    rows = []
    with VideoWriter(scene / "video.mp4", simulation.FPS) as video:
        for number, (image, boxes) in enumerate(frames, 1):
            video.write(image)
            for person, (x1, y1, x2, y2) in boxes.items():
                rows.append(f"{number},{person},{x1:.1f},{y1:.1f},{x2 - x1:.1f},{y2 - y1:.1f},1\n")
    with replacing(scene / "gt" / "gt.txt") as draft:
        draft.write_text("".join(rows))
