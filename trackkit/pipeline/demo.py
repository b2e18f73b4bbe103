"""The whole pipeline on a simulated scene: no network, no weights."""

from itertools import islice
from pathlib import Path

from trackkit.core.files import PathLike, replacing
from trackkit.core.part import write_toml
from trackkit.core.progress import with_progress
from trackkit.data.detections import as_detections
from trackkit.evaluation import Evaluation, GroundScores, evaluate, evaluate_ground
from trackkit.io.protection import SIMULATION_TAG, protect, tag_of
from trackkit.io.site import RIG_VERSION
from trackkit.io.video import VideoWriter
from trackkit.io.writers import DetectionWriter, RowWriter
from trackkit.pipeline.tracking import track, track_site
from trackkit.simulation import site as simulated_site
from trackkit.simulation import street

SCENE, TRACKS, VIDEO = "simulated-street", "demo-tracks.txt", "demo.mp4"
SITE, GROUND = "simulated-courtyard", "demo-ground.csv"


def demo(
    folder: PathLike, seed: int = 0, progress: bool = False, overwrite: bool = False
) -> Evaluation:
    """Simulate a scene, track it from its pixels alone, and score the result."""
    scene, tracks, video = (Path(folder, name) for name in (SCENE, TRACKS, VIDEO))
    _protect_scene([scene / "video.mp4"], [scene / "gt" / "gt.txt"], video, overwrite)
    _render_street(scene, seed, progress)
    track(
        scene, detector="motion", out=tracks, render=video, overwrite=overwrite, progress=progress
    )
    return evaluate(scene, tracks)


def site_demo(
    folder: PathLike,
    cameras: int = 3,
    seed: int = 0,
    progress: bool = False,
    overwrite: bool = False,
) -> GroundScores:
    """Simulate a site, track it across its cameras from simulated boxes, and score the result."""
    site, ground, video = (Path(folder, name) for name in (SITE, GROUND, VIDEO))
    _protect_scene([site / f"camera{k + 1}.mp4" for k in range(cameras)], [], video, overwrite)
    render_site(site, cameras, seed=seed, progress=progress)
    track_site(site / "rig.toml", out=ground, render=video, overwrite=overwrite, progress=progress)
    return evaluate_ground(site / "truth.csv", ground)


def render_site(
    folder: Path,
    cameras: int,
    people: int = 8,
    frames: int = 200,
    fps: float = 10,
    side: float = 8.0,
    size: tuple[int, int] = simulated_site.IMAGE_SIZE,
    seed: int = 0,
    progress: bool = False,
) -> None:
    """Write each camera's video, detections and calibration, with rig.toml and truth.csv."""
    views, detect = (
        simulated_site.ring(cameras, side, size),
        simulated_site.SimulatedDetector(seed=seed),
    )
    walk = list(islice(simulated_site.strolls(people, side, fps, seed), frames))
    floors = simulated_site.floors(views)
    for name, camera in with_progress(views.items(), "Simulating", cameras, progress):
        camera.save(folder / f"{name}.toml")
        with (
            VideoWriter(folder / f"{name}.mp4", fps, tag=SIMULATION_TAG) as video,
            DetectionWriter(folder / f"{name}.csv") as rows,
        ):
            for number, xy in enumerate(walk, 1):
                boxes = simulated_site.boxes_of(camera, xy)
                video.write(simulated_site.rendered(floors[name], boxes, number))
                rows.write(number, as_detections(detect(boxes)))
    files = {"source": "mp4", "detections": "csv", "calibration": "toml"}
    entries = {name: {key: f"{name}.{suffix}" for key, suffix in files.items()} for name in views}
    write_toml(
        folder / "rig.toml",
        {"version": RIG_VERSION, "area": [-0.5, -0.5, side + 0.5, side + 0.5], "cameras": entries},
    )
    with RowWriter(folder / "truth.csv", {"frame": "", "id": "", "x": ".3f", "y": ".3f"}) as truth:
        for number, xy in enumerate(walk, 1):
            truth.write_rows((number, person, *place) for person, place in enumerate(xy, 1))


def _protect_scene(videos: list[Path], truth: list[Path], render: Path, overwrite: bool) -> None:
    """A scene that an earlier demo simulated may be replaced, and so may its ground truth."""
    others = [video for video in videos if tag_of(video) != SIMULATION_TAG]
    protect([render, *others, *(truth if others else [])], [], overwrite)


def _render_street(scene: Path, seed: int, progress: bool) -> None:
    frames = with_progress(street.street(seed), "Simulating", street.FRAMES, progress)
    rows = []
    with VideoWriter(scene / "video.mp4", street.FPS, tag=SIMULATION_TAG) as video:
        for number, (image, boxes) in enumerate(frames, 1):
            video.write(image)
            for person, (x1, y1, x2, y2) in boxes.items():
                box = f"{x1:.1f},{y1:.1f},{x2 - x1:.1f},{y2 - y1:.1f}"
                rows.append(f"{number},{person},{box},1,1,1\n")  # scored, a pedestrian, visible
    with replacing(scene / "gt" / "gt.txt") as draft:
        draft.write_text("".join(rows))
