"""`trackkit calibrate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from trackkit.cli import options
from trackkit.cli.printing import announcing_compilation, say_rig
from trackkit.core.defaults import CALIBRATION_SECONDS, MAX_OFFSET, STATURE, TYPICAL_FOV
from trackkit.core.errors import InputError
from trackkit.io.protection import protect

app = Typer(
    help="Calibrate cameras. Each command prints its error and draws a grid to check it by.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Out = Annotated[
    Path, Option(metavar="FILE", help="A .toml; the grid goes beside it, as NAME-grid.jpg.")
]
Frame = Annotated[Path | None, Option(metavar="SOURCE", help="An image or video to draw on.")]
Stature = Annotated[float, Option(help="People's mean height, in metres.")]
FOV = "The vertical field of view, in degrees."
UNITS = "m, cm, mm, ft or in."


@app.command()
def rig(
    sources: Annotated[list[str], Argument(help="A rig file that lacks calibrations, or videos.")],
    *,
    out: Annotated[Path, Option(metavar="DIR", help="Gets rig.toml, the cameras and pictures.")],
    stature: Stature = STATURE,
    length: Annotated[
        list[str] | None,
        Option(metavar="CAMERA,X,Y,X,Y,M", help="Two floor pixels, and the metres between them."),
    ] = None,
    height: Annotated[
        list[str] | None, Option(metavar="CAMERA,M", help="A camera's measured height.")
    ] = None,
    max_offset: Annotated[float, Option(help="Seconds that two clocks may be apart.")] = MAX_OFFSET,
    seconds: Annotated[float, Option(help="Of footage to use.")] = CALIBRATION_SECONDS,
    detector: options.DetectorName = None,
    weights: options.Weights = None,
    classes: options.Classes = None,
    device: options.Device = None,
    batch: options.Batch = 1,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the folder's files.")] = False,
) -> None:
    """Several cameras and their clocks, from the people who walk through their views."""
    from trackkit.calibration.known import Known, KnownHeight, KnownLength
    from trackkit.calibration.rig import FLOOR_PICTURE, RIG_FILE, calibrate_rig

    known: list[Known] = []
    for name, x1, y1, x2, y2, metres in _measures("--length", length, "door,120,610,480,590,3.5"):
        known.append(KnownLength(camera=name, start=(x1, y1), end=(x2, y2), metres=metres))
    for name, metres in _measures("--height", height, "door,2.8"):
        known.append(KnownHeight(camera=name, metres=metres))
    with announcing_compilation():
        result = calibrate_rig(
            sources,
            out,
            stature=stature,
            known=known,
            max_offset=max_offset,
            seconds=seconds,
            overwrite=overwrite,
            progress=True,
            detector=detector,
            weights=weights,
            classes=",".join(classes or []),
            device=device,
            batch=batch,
        )
    say_rig(result)
    print(f"Wrote {out / RIG_FILE}. Check {out / FLOOR_PICTURE}, and each camera's grid beside it.")


def _measures(option: str, texts: list[str] | None, example: str) -> list[list[Any]]:
    rows = [text.rsplit(",", example.count(",")) for text in texts or []]
    for row in rows:
        if len(row) <= example.count(","):
            raise InputError(f"{option} takes the form {example}, not {','.join(row)!r}.")
    return rows


@app.command()
def lens(
    source: Annotated[Path, Argument(help="A folder or video of a chessboard.")],
    out: Out,
    board: Annotated[str, Option(metavar="AxB", help="Its inner corners, such as 9x6.")],
) -> None:
    """Focal length and distortion, from chessboard images."""
    from trackkit.calibration.fitting import fit_lens

    _check(out, source)
    fit = fit_lens(source, options.pair("--board", board), progress=True)
    _write(out, fit.result, fit.report, fit.picture)


@app.command()
def ground(
    pairs: Annotated[Path, Argument(help="Rows of pixel x, pixel y, ground x, ground y.")],
    out: Out,
    frame: Annotated[Path, Option(metavar="SOURCE", help="An image or video of the view.")],
    units: Annotated[str, Option(help=f"Of the ground points: {UNITS}")],
    lens: Annotated[Path | None, Option(metavar="FILE", help="To remove distortion.")] = None,
) -> None:
    """The ground, from four or more measured points."""
    from trackkit.calibration.fitting import fit_ground
    from trackkit.io.cameras import read_lens

    _check(out, pairs, frame, lens)
    fit = fit_ground(pairs, frame, units, read_lens(lens) if lens else None)
    _write(out, fit.result, fit.report, fit.picture)


@app.command()
def align(
    reference: Annotated[Path, Argument(help="The camera whose ground frame stays.")],
    camera: Annotated[Path, Argument(help="The camera to bring into it.")],
    shared: Annotated[Path, Argument(help="Rows of x, y in the first and x, y in the second.")],
    out: Out,
    frame: Frame = None,
) -> None:
    """Two cameras into one frame, from floor points that both see."""
    from trackkit.calibration import fitting
    from trackkit.io.cameras import read_camera

    _check(out, reference, camera, shared, frame)
    fit = fitting.align(read_camera(reference), read_camera(camera), shared, frame)
    _write(out, fit.result, fit.report, fit.picture)


@app.command()
def people(
    source: Annotated[str | None, Argument(help="As for `trackkit track`.")] = None,
    *,
    out: Out,
    fov: Annotated[float | None, Option(help=f"{FOV} By default about {TYPICAL_FOV:g}.")] = None,
    stature: Stature = STATURE,
    detector: options.DetectorName = None,
    weights: options.Weights = None,
    classes: options.Classes = None,
    device: options.Device = None,
    detections: options.SavedDetections = None,
    size: options.Size = None,
) -> None:
    """Tilt and height, from the people in view."""
    from trackkit.calibration.fitting import fit_people

    _check(out, source, detections)
    with announcing_compilation():
        fit = fit_people(
            source,
            fov=fov,
            stature=stature,
            image_size=options.image_size(size),
            detector=detector,
            weights=weights,
            classes=",".join(classes or []),
            device=device,
            detections=detections,
            progress=True,
        )
    _write(out, fit.result.camera, fit.report, fit.picture)


@app.command()
def angles(
    out: Out,
    frame: Annotated[Path, Option(metavar="SOURCE", help="An image or video of the view.")],
    fov: Annotated[float, Option(help=FOV)],
    tilt: Annotated[float, Option(help="Degrees below level.")],
    height: Annotated[float, Option(help="Metres above the ground.")],
) -> None:
    """A camera whose field of view, tilt and height you know."""
    from trackkit.drawing.ground import draw_grid
    from trackkit.geometry.camera import Camera
    from trackkit.io.sources import first_frame

    _check(out, frame)
    image = first_frame(frame)
    size = image.shape[1], image.shape[0]
    camera = Camera.from_angles(fov=fov, tilt=tilt, height=height, image_size=size)
    _write(out, camera, _describe(camera), draw_grid(image, camera))


@app.command()
def convert(
    files: Annotated[list[Path], Argument(help="Tsai, cam_para.txt, OpenCV or a projection.")],
    out: Out,
    units: Annotated[str | None, Option(help=f"Of the file's world: {UNITS}")] = None,
    size: options.Size = None,
    rescale: Annotated[str | None, Option(metavar="WxH", help="For resized frames.")] = None,
    frame: Frame = None,
) -> None:
    """Another program's calibration, or one for another image size."""
    from trackkit.drawing.ground import draw_grid
    from trackkit.io.cameras import read_camera
    from trackkit.io.sources import first_frame

    _check(out, *files, frame)
    camera = read_camera(*files, units=units, image_size=options.image_size(size))
    camera = camera.rescaled(options.pair("--rescale", rescale)) if rescale else camera
    _write(out, camera, _describe(camera), frame and draw_grid(first_frame(frame), camera))


def _describe(camera: Any) -> str:
    if not camera.knows_heights:
        return "It knows the ground only."
    lens = "with" if camera.lens and any(camera.lens.distortion) else "without"
    height = abs(camera.position[2])
    doubt = " That is very high: check the units." if height > 100 else ""
    place = f"The camera is {height:.2f} m up, tilted {camera.tilt:.1f} degrees"
    return f"{place}, {lens} lens distortion.{doubt}"


def _picture_path(out: Path) -> Path:
    return out.with_name(f"{out.stem}-grid.jpg")


def _check(out: Path, *inputs: Any) -> None:
    if out.suffix.lower() != ".toml":
        raise InputError(f"A calibration is TOML: {out} must end in .toml.")
    protect([out, _picture_path(out)], inputs)


def _write(out: Path, calibration: Any, report: str, picture: Any) -> None:
    from trackkit.io.images import write_image

    calibration.save(out)
    print(report)
    if picture is None:
        print(f"Wrote {out}.")
    else:
        write_image(_picture_path(out), picture)
        print(f"Wrote {out}. Check the grid in {_picture_path(out)}.")
