"""Ways to calibrate a camera. Each gives its error and a picture to check it by."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, TypeVar, Unpack

import cv2
import numpy as np

from trackkit.calibration.results import SIGMAS
from trackkit.core.arrays import Floats, Image
from trackkit.core.defaults import STATURE, TYPICAL_FOV
from trackkit.core.errors import InputError
from trackkit.core.files import PathLike
from trackkit.core.progress import with_progress
from trackkit.detectors.adapter import people_among
from trackkit.drawing.ground import draw_grid
from trackkit.geometry.camera import Camera, in_metres
from trackkit.geometry.lens import Lens
from trackkit.geometry.self_calibration import SelfCalibration, self_calibrate
from trackkit.ground.mapping import SURE
from trackkit.io.cameras import read_point_pairs
from trackkit.io.sources import first_frame, open_source
from trackkit.pipeline.camera_job import CameraJob, CameraOptions

Result = TypeVar("Result")
MIN_BOARDS, MAX_BOARDS = 3, 40
MIN_BOARD_TURN = 10.0  # degrees between views; parallel boards cannot tell the focal length
MAX_FRAMES = 5000  # for self-calibration


@dataclass(frozen=True)
class Fit(Generic[Result]):
    """A calibration, a sentence on its error, and a frame with its grid if there was one."""

    result: Result
    report: str
    picture: Image | None


def fit_lens(source: PathLike, board: tuple[int, int], progress: bool = False) -> Fit[Lens]:
    """Intrinsics from a folder or video of a chessboard with so many inner corners."""
    if min(board) < 3:
        raise InputError("A chessboard needs at least 3 x 3 inner corners.")
    views, sizes, example = [], set(), None
    for image, corners in _boards(source, board, progress):
        views.append(corners)
        sizes.add(image.shape[1::-1])
        example = image if example is None else example
    if example is None or len(views) < MIN_BOARDS:
        raise InputError(
            f"A board of {board[0]} x {board[1]} inner corners is in {len(views)} images of "
            f"{source}; at least {MIN_BOARDS} are needed. Count corners, not squares."
        )
    if len(sizes) > 1:
        raise InputError(f"The images of {source} differ in size.")
    size, views = sizes.pop(), views[:: -(-len(views) // MAX_BOARDS)]
    grid = np.array([(x, y, 0) for y in range(board[1]) for x in range(board[0])], np.float32)
    error, matrix, distortion, turns, shifts = cv2.calibrateCamera(
        [grid] * len(views), views, size, np.eye(3), np.zeros(5)
    )
    normals = np.array([cv2.Rodrigues(turn)[0][:, 2] for turn in turns])
    if np.abs(normals @ normals.T).min() > np.cos(np.radians(MIN_BOARD_TURN)):
        raise InputError("The board faces the same way in every image; tilt it between shots.")
    lens = Lens(matrix, image_size=size, distortion=distortion.ravel())
    # With the board as the ground and a square as the unit, the grid must fall on its corners.
    pose = np.column_stack([cv2.Rodrigues(turns[0])[0][:, :2], shifts[0].ravel()])
    picture = draw_grid(example, Camera(matrix @ pose, image_size=size, lens=lens), "square")
    report = (
        f"{len(views)} views, {error:.2f} px RMS error. Focal length {matrix[0, 0]:.1f} x "
        f"{matrix[1, 1]:.1f} px, vertical field of view {lens.fov:.1f} degrees."
    )
    return Fit(lens, report, picture)


def _boards(
    source: PathLike, board: tuple[int, int], progress: bool
) -> Iterator[tuple[Image, Any]]:
    opened = open_source(source)
    if opened.frames is None:
        raise InputError(f"{source} has no frames.")
    step = max(1, (opened.length or 0) // (3 * MAX_BOARDS))
    frames = with_progress(opened.frames, "Finding boards", opened.length, progress)
    for _, image in islice(frames, None, None, step):
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        found, corners = cv2.findChessboardCorners(grey, board)
        if found:
            rows = corners.reshape(board[1], board[0], 2)
            square = min(np.linalg.norm(np.diff(rows, axis=k), axis=2).min() for k in (0, 1))
            window = int(np.clip(square / 3, 2, 11))  # it must not reach the next corner
            stop = cv2.TERM_CRITERIA_EPS + cv2.TERM_CRITERIA_COUNT, 30, 0.001
            yield image, cv2.cornerSubPix(grey, corners, (window, window), (-1, -1), stop)


def fit_ground(
    pairs: PathLike, frame: PathLike, units: str, lens: Lens | None = None
) -> Fit[Camera]:
    """The ground from a file of pixel x, pixel y, ground x, ground y, and a frame of the view."""
    image = first_frame(frame)
    size = image.shape[1], image.shape[0]
    pixels, ground = read_point_pairs(pairs, "pixel x, pixel y, ground x, ground y")
    if np.any((pixels < -0.05 * np.array(size)) | (pixels > 1.05 * np.array(size))):
        raise InputError(
            f"{pairs} has pixels outside the {size[0]} x {size[1]} frame. "
            "Its columns are pixel x, pixel y, ground x, ground y."
        )
    camera = Camera.from_points(pixels, ground, size, units=units, lens=lens)
    metres = ground * in_metres(units)
    misses = np.linalg.norm(camera.to_ground(pixels) - metres, axis=1)
    report = f"{len(pixels)} pairs, {_errors(misses)}"
    if len(pixels) == 4:
        report = (
            "4 pairs always fit exactly, so there is no error to show. Add more, or check the grid."
        )
    return Fit(camera, report, _marked(draw_grid(image, camera), pixels))


def align(
    reference: Camera, camera: Camera, shared: PathLike, frame: PathLike | None = None
) -> Fit[Camera]:
    """Bring `camera` into the ground frame of `reference`, from floor points that both see.

    A row of `shared` is a point's pixel x and y in the reference, then in the other camera.
    """
    theirs, ours = read_point_pairs(shared, "x and y in the first camera, x and y in the second")
    moved, misses = camera.aligned_to(reference, ours, theirs)
    picture = None if frame is None else _marked(draw_grid(first_frame(frame), moved), ours)
    return Fit(moved, f"{len(ours)} shared points, {_errors(misses)}", picture)


def fit_people(
    source: PathLike | None,
    *,
    fov: float | None = None,
    stature: float = STATURE,
    progress: bool = False,
    **options: Unpack[CameraOptions],
) -> Fit[SelfCalibration]:
    """Tilt and height from the people in a source. The options are those of `trackkit.track`."""
    job = CameraJob(source, **options)
    if not options.get("classes"):
        job.detection.keep_only(people_among(job.class_names))
    size = job.feed.image_size
    if size is None:
        raise InputError("Without frames or a seqinfo.ini, give the image size (--size).")
    boxes = [np.empty((0, 4))]
    frames = with_progress(job.steps(False), "Finding people", job.feeds.length, progress)
    for frame in islice(frames, MAX_FRAMES):
        sure = frame.tracks[~frame.tracks.is_predicted & (frame.tracks["confidence"] >= SURE)]
        boxes.append(sure.detection_xyxy)
    fit = self_calibrate(np.vstack(boxes), size, fov, stature)
    assumed = (
        f"{fov:g} degrees" if fov else f"near {TYPICAL_FOV:g} degrees (give --fov if you know it)"
    )
    report = (
        f"Tilt {fit.tilt:.1f} +- {SIGMAS * fit.tilt_error:.1f} degrees and height {fit.height:.2f} "
        f"+- {SIGMAS * fit.height_error:.2f} m (95%), roll {fit.roll:.1f}, horizon at row "
        f"{fit.horizon:.0f}, if the vertical field of view is {assumed} and people are {stature:g} "
        f"m tall. The typical one of {fit.boxes} boxes is {fit.scatter:.0%} off that."
    )
    has_frames = source is not None and job.source.frames is not None
    return Fit(
        fit, report, draw_grid(first_frame(source or ""), fit.camera) if has_frames else None
    )


def _errors(misses: Floats) -> str:
    rms, worst = np.sqrt(np.mean(misses**2)), int(misses.argmax())
    return f"{rms:.3f} m RMS error; the worst is number {worst + 1}, at {misses[worst]:.3f} m."


def _marked(picture: Image, pixels: Floats) -> Image:
    for x, y in pixels.round().astype(int).tolist():
        cv2.drawMarker(picture, (x, y), (255, 0, 255), cv2.MARKER_TILTED_CROSS, 14, 2)
    return picture
