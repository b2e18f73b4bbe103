"""A study's options, and its files."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from math import inf
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from trackkit.core.errors import InputError
from trackkit.core.files import PathLike, logger, replacing, writing
from trackkit.counting import Counter
from trackkit.counting.clock import StudyClock, parsed_interval, parsed_start
from trackkit.counting.heat import DWELL, PRESENCE, HeatGrid
from trackkit.counting.reach import out_of_reach
from trackkit.counting.setting import Setting
from trackkit.counting.steps import Steps
from trackkit.counting.study import Row, Study
from trackkit.drawing import maps
from trackkit.drawing.report import report
from trackkit.io.images import write_image
from trackkit.io.shape_columns import TEXT
from trackkit.io.writers import RowWriter
from trackkit.pipeline.rendering import read_plan

_WHOLE = dict.fromkeys(("frame", "id", "in", "out", "occupancy", "peak", "count"), "")
_TIMES = dict.fromkeys(("time", "first_time", "last_time"), ".4f")
_TABLES = {
    "events": "frame time name direction id class dwell occupancy speed clock",
    "objects": "id class first_time last_time path_pixels path_metres median_speed top_speed "
    "origin destination visited first_clock",
    "intervals": "start end seconds name direction class count mean_dwell median_speed speed_85",
    "counts": "name kind class in out occupancy peak mean_dwell max_dwell median_speed speed_85 "
    "in_name out_name",
    "movements": "origin destination class count mean_seconds median_seconds median_speed speed_85",
}
_MEASURES = "dwell", "speed", "seconds", "path_"
FIRST_RELEASES_EVENT_COLUMNS = 8
LONGEST_LIVE_WAIT = 60.0  # seconds that an event is held back
HOLE_SECONDS, HOLE_FRAMES = 2.0, 3  # a step that is too long by more than both is a hole
REFRESH_SECONDS = 30.0  # between the pictures and reports of a run that is being watched
OUTPUTS = "counts", "events", "movements", "objects", "heatmap", "dwell_heatmap", "report"
_PICTURES = {"heatmap": PRESENCE, "dwell_heatmap": DWELL}


class StudyOptions(TypedDict, total=False):
    """See `trackkit.count`."""

    zones: PathLike | Counter | None
    counts: PathLike | None
    events: PathLike | None
    movements: PathLike | None
    objects: PathLike | None
    heatmap: PathLike | None
    dwell_heatmap: PathLike | None
    report: PathLike | None
    interval: str | float | None
    start: str | datetime | None
    units: str | None
    floor: bool
    plan: PathLike | None
    plan_area: str | Sequence[float] | None


def fields_of(table: str) -> dict[str, str]:
    """Each column's format."""
    styles = _WHOLE | _TIMES
    return {
        name: styles.get(name, ".2f" if any(word in name for word in _MEASURES) else TEXT)
        for name in _TABLES[table].split()
    }


class StudyFiles:
    """Checks the options, and keeps up the study and the files that they ask for.

    With `keeps_rows` it follows every object, and `rows` has the tables that come row by row.
    """

    def __init__(self, setting: Setting, options: StudyOptions, keeps_rows: bool = False) -> None:
        given: dict[str, Any] = dict(options)
        self.setting, zones = setting, options.get("zones")
        self.paths: dict[str, PathLike] = {k: given[k] for k in OUTPUTS if given.get(k)}
        self.plan = read_plan(options.get("plan"), options.get("plan_area"))
        self.inputs = [None if isinstance(zones, Counter) else zones, options.get("plan")]
        self.counter = zones if zones is None or isinstance(zones, Counter) else Counter.load(zones)
        self._is_on_floor = bool(options.get("floor") or self.plan or not setting.has_boxes)
        interval, units = parsed_interval(options.get("interval")), options.get("units") or "m/s"
        start = parsed_start(options.get("start"))
        follows = keeps_rows or self.paths.keys() & {"objects", "report", *_PICTURES}
        size = setting.image_size if setting.has_boxes else None
        bounds = size and (0, 0, *size), setting.floor() if setting.is_on_ground else None
        self.study = Study(
            self.counter,
            StudyClock(start or setting.start, setting.knows_time),
            setting.class_names,
            [HeatGrid(each) for each in bounds] if follows else (),
            interval,
            units.lower(),
            LONGEST_LIVE_WAIT if setting.is_live else inf,
        )
        # What must be the same to carry on from a checkpoint; None where it is the default.
        self.identity = {"interval": interval, "start": start and str(start)}
        self.identity |= {
            "units": None if units == "m/s" else units,
            "report": bool(follows) or None,
        }
        self.streamed = {name: self.paths.get(name) for name in ("events", "objects")}
        self.streamed["intervals"] = self.paths.get("counts") if interval else None
        self.rows: dict[str, list[Row]] = {name: [] for name in self.streamed if keeps_rows}
        self._writers: dict[str, RowWriter] = {}
        self._is_watched, self._totals, self._refresh_at = False, "", 0.0
        self._frame = 0
        self._check()

    @property
    def is_idle(self) -> bool:
        return not (self.counter or self.study.grids)

    @contextmanager
    def writing(
        self, keep: Callable[[str], int | None], is_old: bool = False
    ) -> Iterator[dict[str, RowWriter]]:
        """Gives the writers of the tables that come row by row. The rest is written at the end.

        `keep` is as for `RowWriter`, by name. With numbers, the rest is kept up to date too.
        """
        self._is_watched = keep("events") is not None
        is_resumed = self.study.ledger.time >= 0 or is_old
        with ExitStack() as stack:
            for name, path in self.streamed.items():
                fields = list(fields_of(name).items())[
                    : FIRST_RELEASES_EVENT_COLUMNS if is_old else None
                ]
                if path:
                    writer = RowWriter(path, dict(fields), keep=keep(name))
                    self._writers[name] = stack.enter_context(writer)
            self._targets = {
                name: path
                if str(path) == "-"
                else stack.enter_context(writing(path, self._is_watched, is_resumed))
                for name, path in self.paths.items()
                if path not in self.streamed.values()
            }
            stack.callback(self._write_whole, list(self._targets))
            self._refresh()
            yield self._writers

    def add(self, frames: Sequence[int], steps: Steps) -> None:
        setting, times = self.setting, np.append(self.study.ledger.time, steps.times)
        counted = np.minimum(np.diff(frames, prepend=self._frame), setting.max_frame_step)
        expected, self._frame = counted / setting.fps, frames[-1]
        is_hole = np.diff(times) - expected > max(HOLE_SECONDS, HOLE_FRAMES / setting.fps)
        for k in np.flatnonzero(is_hole):
            self.study.add_hole(float(times[k] + expected[k]), float(times[k + 1]))
        self.study.add(frames, steps)
        self._drain()
        self._refresh()

    def finish(self) -> None:
        self.study.finish()
        self._drain()

    def _check(self) -> None:
        setting, counter, study = self.setting, self.counter, self.study
        needy = [f"--{k}" for k in ("counts", "events", "movements") if k in self.paths]
        for option in [*needy, *["--interval"] * bool(study.interval)] if not counter else ():
            raise InputError(f"{option} needs --zones FILE, with the lines and zones.")
        for name, shape in study.shapes.items():
            if shape.ground and not setting.is_on_ground:
                raise InputError(f"{name!r} is on the ground, so it needs a camera: give --camera.")
            if not (shape.ground or setting.has_boxes):
                raise InputError("Across cameras, every line and zone needs `ground = true`.")
        for name in self.paths.keys() & _PICTURES:
            if Path(self.paths[name]).suffix.lower() not in (".png", ".jpg", ".jpeg"):
                raise InputError(f"A heatmap is a .png or a .jpg, not {self.paths[name]}.")
            if not study.grids[self._is_on_floor].cells.size:
                lack = "a calibration (--camera)" if self._is_on_floor else "the image's --size"
                raise InputError(f"This heatmap needs {lack}.")
        if "report" in self.paths and Path(self.paths["report"]).suffix.lower() not in (
            ".html",
            ".htm",
        ):
            raise InputError(f"The report is an .html file, not {self.paths['report']}.")
        cameras = list(setting.cameras.values())
        self.remarks = [
            f"Nothing can be counted at {name!r}: it is outside the picture, or at its very edge."
            for name in out_of_reach(study.shapes, setting.image_size, cameras)
        ]
        for remark in self.remarks:
            logger.warning("%s", remark)
        if counter:
            counter.end_tracks()

    def _drain(self) -> None:
        for name, rows in self.study.new.items():
            if rows and name in self._writers:
                self._writers[name].write_rows(list(row.values()) for row in rows)
            self.rows.get(name, []).extend(rows)
            rows.clear()

    def _refresh(self) -> None:
        if not self._is_watched:
            return
        counts = [self.counter.count(name) for name in self.study.shapes if self.counter]
        totals = str([counts, self.study.ledger.occupancy])
        is_due = time.monotonic() >= self._refresh_at
        if is_due or totals != self._totals:
            self._write_whole([k for k in self._targets if is_due or k in ("counts", "movements")])
            self._totals = totals
        if is_due:
            self._refresh_at = time.monotonic() + REFRESH_SECONDS

    def _write_whole(self, names: list[str]) -> None:
        study, setting = self.study, self.setting
        if {"report", *_PICTURES} & set(names):
            surfaces = maps.on_frame(study, setting), maps.on_floor(study, setting, self.plan)
        for name in names:
            path = self._targets[name]
            if name == "report":
                page = report(study, list(filter(None, surfaces)), setting.origin, self.remarks)
                with replacing(path) as draft:
                    draft.write_text(page, encoding="utf-8", errors="replace")
            elif name in _PICTURES and (surface := surfaces[self._is_on_floor]):
                write_image(path, surface.heatmap(_PICTURES[name]))
            else:
                rows = study.totals() if name == "counts" else study.movements()
                with RowWriter(path, fields_of(name)) as writer:
                    writer.write_rows(list(row.values()) for row in rows)


def study_options(options: Mapping[str, Any]) -> Any:
    return {k: v for k, v in options.items() if k in StudyOptions.__annotations__}
