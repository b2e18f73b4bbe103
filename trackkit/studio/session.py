"""What the studio was started on: the only files that it reads and writes."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.data.trajectories import Rows
from trackkit.geometry.camera import Camera
from trackkit.io.cameras import read_camera
from trackkit.io.protection import protect
from trackkit.io.reading import read_identified
from trackkit.io.site import Site, View, check_file_names
from trackkit.io.urls import is_live, short_name
from trackkit.linking.timeline import frame_rate
from trackkit.pipeline.feeds import Feed
from trackkit.pipeline.site_job import is_site, open_site
from trackkit.pipeline.stored import StoredOptions, as_points, check_fit
from trackkit.pipeline.synchronizing import SiteFeeds
from trackkit.studio.camera_tab import CameraTab
from trackkit.studio.outputs import Output
from trackkit.studio.scene import Scene, Screen
from trackkit.studio.tracks_tab import TracksTab
from trackkit.studio.zones_tab import ZonesTab

TABLES = ".csv", ".jsonl", ".parquet"  # the formats that keep classes, times and shapes


@dataclass
class Session:
    """Unsaved work is kept here, so that it outlives the page."""

    title: str
    scene: Scene
    zones: ZonesTab
    camera: CameraTab
    tracks: TracksTab | None

    @classmethod
    def open(
        cls,
        source: PathLike,
        tracks: PathLike | None = None,
        zones: PathLike | None = None,
        camera: PathLike | None = None,
        out: PathLike | None = None,
        fps: float | None = None,
        columns: str | None = None,
    ) -> Self:
        """See `trackkit studio --help`. Files that are not named are in the working folder."""
        stem = "stream" if is_live(source) else Path(source).absolute().stem
        is_rig = is_site(source)
        zones = Path(zones or f"{stem}-zones.toml")
        camera = Path(
            camera or (f"{stem}-calibrated/rig.toml" if is_rig else f"{stem}-camera.toml")
        )
        for path in zones, camera:
            if path.suffix.lower() != ".toml":
                raise InputError(
                    f"The studio saves zones and calibrations as .toml, not as {path}."
                )
        site = open_site(source) if is_rig else None
        scene, inputs = _site_scene(site, camera) if site else _camera_scene(source, camera, fps)
        tab = None
        if tracks is not None:
            out = Path(out or f"{Path(tracks).absolute().stem}-edited.csv")
            with ThreadPoolExecutor() as pool:  # an hour of either takes a second or two
                rows = pool.submit(read_identified, tracks, columns, scene.screens[0].size)
                scene.span()
                tab = _tracks_tab(scene, rows.result(), out, fps)
        session = cls(
            short_name(source),
            scene,
            ZonesTab(scene, zones, tab),
            CameraTab(scene, camera, site),
            tab,
        )
        protect(
            [path for each in session.outputs.values() for path in each.paths], [*inputs, tracks]
        )
        return session

    @property
    def tabs(self) -> dict[str, ZonesTab | CameraTab | TracksTab]:
        tabs: dict[str, Any] = {"zones": self.zones, "camera": self.camera, "tracks": self.tracks}
        return {name: tab for name, tab in tabs.items() if tab}

    @property
    def outputs(self) -> dict[str, Output]:
        return {name: tab.output for name, tab in self.tabs.items()}

    def state(self) -> dict[str, Any]:
        outputs = {name: output.state() for name, output in self.outputs.items()}
        tracks = self.tracks and self.tracks.state()
        return self.scene.state() | {"title": self.title, "outputs": outputs, "tracks": tracks}


def _saved_camera(path: Path, screen: Screen) -> Camera:
    if (camera := read_camera(path)).image_size != screen.size:
        raise InputError(f"{path} is for frames of another size. Name another with --camera FILE.")
    return camera


def _camera_scene(
    source: PathLike, calibration: Path, fps: float | None
) -> tuple[Scene, list[Any]]:
    feed = Feed.open(View(None, source, fps=fps))
    if feed.source.frames is None:
        raise InputError(f"{source} has no frames to show.")
    screen = Screen(short_name(source), feed, None)
    if calibration.exists():
        screen.camera = _saved_camera(calibration, screen)
    return Scene([screen], False, feed.fps), [source]


def _site_scene(site: Site, calibrated: Path) -> tuple[Scene, list[Any]]:
    """With the cameras that the studio saved before, if it did."""
    check_file_names(site.views)
    feeds, screens = SiteFeeds(site, needs_cameras=False), []
    for name, feed in feeds.feeds.items():
        saved = calibrated.with_name(f"{name}.toml")
        screens.append(Screen(name, feed, feeds.cameras.get(name)))
        if calibrated.exists() and saved.exists():
            screens[-1].camera = _saved_camera(saved, screens[-1])
    return Scene(screens, True, feeds.fps, site.area), feeds.files


def _tracks_tab(scene: Scene, rows: Rows, out: Path, fps: float | None) -> TracksTab:
    screen = scene.screens[0]
    if out.suffix.lower() not in TABLES:
        raise InputError(f"The studio saves tracks as {', '.join(TABLES)}; not as {out}.")
    if rows.xyxy is None and not scene.is_rig:
        if rows.velocity is None:
            rows = as_points(rows)
        elif not scene.cameras:
            raise InputError("These tracks are on the ground. Give their rig, or --camera FILE.")
    check_fit(rows, scene.is_rig, screen.length)
    if not (scene.is_rig or fps or screen.feed.knows_fps):
        scene.fps = frame_rate(rows) or scene.fps
    options: StoredOptions = {"image_size": screen.size}
    if fps or (rows.times is None and screen.feed.knows_fps):
        options["fps"] = fps or scene.fps
    return TracksTab(scene, rows, out, options)
