"""`track_many`: one run for each of many recordings."""

import glob
import json
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor, as_completed
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from trackkit.core.errors import InputError, without_secrets
from trackkit.core.files import PathLike, portable_path, remove_drafts, replacing
from trackkit.core.progress import with_progress
from trackkit.io.formats import SUFFIXES, checked_format
from trackkit.io.sequence import SequenceFolder
from trackkit.io.urls import is_live, name_of
from trackkit.pipeline.fingerprints import fingerprint
from trackkit.pipeline.run import Summary
from trackkit.pipeline.tracking import track
from trackkit.pipeline.workers import executor_for

RECEIPTS = ".trackkit"  # a folder beside the results, which says what made each
_ENDINGS = {
    "render": ".mp4",
    "counts": "-counts.csv",
    "events": "-events.csv",
    "movements": "-movements.csv",
    "objects": "-objects.csv",
    "heatmap": "-heatmap.png",
    "dwell_heatmap": "-dwell.png",
    "report": ".html",
    "save_detections": "-detections.csv",
}
_FILE_SUFFIXES = (*filter(None, SUFFIXES.values()), ".mp4", ".html", ".png")
_UNSET_IN_OLDER_RECEIPTS = ("columns", "image_size", "lag", "tiles")
_INPUTS = ("weights", "tracker", "reid", "camera", "warps", "zones", "plan", "detector")


@dataclass(frozen=True)
class Batch:
    """What became of each source."""

    done: dict[Path, Summary] = field(default_factory=dict)
    skipped: list[Path] = field(default_factory=list)  # finished before, with the same options
    failed: dict[Path, str] = field(default_factory=dict)  # with the cause


def track_many(
    sources: Iterable[PathLike] | PathLike,
    out: PathLike,
    *,
    format: str | None = None,
    executor: Executor | None = None,
    progress: bool = False,
    **options: Any,
) -> Batch:
    """Track each source into the folder `out`, as NAME.txt. One that fails does so alone.

    Args:
        sources: paths, patterns such as "clips/*.mp4", or a benchmark's folder of sequences.
        out: the folder for the tracks. NAME.zip is a benchmark's submission, beside a folder NAME.
        format: of the tracks; by default MOTChallenge text.
        executor: where to run; by default, a local process for each core.
        progress: show a progress bar on a terminal.
        **options: those of `track`; each of its other outputs is a folder too.
    """
    if options.pop("checkpoint", None) is not None:
        raise InputError("--checkpoint is for a single source.")
    form, detections = checked_format(format or "txt"), options.pop("detections", None)
    paths, batch, jobs = expanded(sources), Batch(), {}
    if options.get("start") and len(paths) > 1:
        raise InputError("--start is for a single source; `trackkit count` takes one for each.")
    if detections is not None and (
        Path(detections).name != str(detections) or not all(map(SequenceFolder.find, paths))
    ):
        raise InputError(
            "--detections is for a single source, or names a file in each sequence's det/."
        )
    archive = Path(out) if Path(out).suffix.lower() == ".zip" else None
    if archive and form not in ("txt", "kitti"):
        raise InputError(f"A submission holds txt or kitti files, not {form}.")
    out = archive.with_suffix("") if archive else out
    folders = {"out": out} | {key: options.pop(key, None) for key in _ENDINGS}
    for key in _INPUTS:  # workers may have another working directory
        if isinstance(options.get(key), str | os.PathLike) and Path(options[key]).exists():
            options[key] = str(Path(options[key]).absolute())
    for key, folder in folders.items():
        if folder is not None and (
            Path(folder).is_file() or Path(folder).suffix.lower() in _FILE_SUFFIXES
        ):
            raise InputError(
                f"For many videos --{key.replace('_', '-')} is a folder, not {folder}."
            )
    settings = {
        key: fingerprint(value)
        for key, value in options.items()
        if key != "overwrite" and (value or key not in _UNSET_IN_OLDER_RECEIPTS)
    }
    endings = {"out": SUFFIXES[form]} | _ENDINGS
    if form in ("kitti", "mots", "ultralytics"):  # no suffix says so
        options["format"] = settings["format"] = form
    names = _names(paths)
    for path, name in names.items():
        own = {} if detections is None else {"detections": path.absolute() / "det" / detections}
        outputs = {
            k: Path(f, name + endings[k]).absolute() for k, f in folders.items() if f is not None
        }
        if {file.resolve() for file in outputs.values()} & {p.resolve() for p in paths}:
            raise InputError(
                f"The results for {path} would overwrite a source; use another folder."
            )
        receipt = _Receipt(
            Path(out, RECEIPTS, outputs["out"].name).absolute(),
            path,
            outputs,
            settings | {k: fingerprint(v) for k, v in own.items()},
        )
        if other := receipt.other_source():
            batch.failed[path] = (
                f"{outputs['out']} holds the results of {other}; use another folder."
            )
        elif receipt.is_valid():
            batch.skipped.append(path)
        else:
            jobs[path] = path.absolute(), outputs, options | own, receipt
    with nullcontext(executor) if executor else executor_for() as pool:
        futures = {pool.submit(_track_one, *job): path for path, job in jobs.items()}
        for future in with_progress(as_completed(futures), "Videos", len(futures), progress):
            try:
                batch.done[futures[future]] = future.result()
            except Exception as error:  # whatever it is, the other sources go on
                cause = (
                    str(error)
                    if isinstance(error, InputError)
                    else f"{type(error).__name__}: {error}"
                )
                batch.failed[futures[future]] = without_secrets(cause)
    if archive and not batch.failed:
        _write_submission(archive, [Path(out, f"{name}.txt") for name in names.values()])
    return batch


def _write_submission(archive: Path, files: list[Path]) -> None:
    """MOTChallenge takes the files at the top, and DanceTrack in a folder called tracker."""
    folder = "tracker/" if all(file.name.lower().startswith("dancetrack") for file in files) else ""
    with replacing(archive) as draft, ZipFile(draft, "w", ZIP_DEFLATED) as zipped:
        for file in files:
            zipped.write(file, folder + file.name)


def expanded(sources: Iterable[PathLike] | PathLike) -> list[Path]:
    paths: list[Path] = []
    for source in [sources] if isinstance(sources, str | os.PathLike) else sources:
        if is_live(source):
            raise InputError(
                f"{name_of(source)} is a URL or a camera, which needs a run of its own."
            )
        matches = sorted(glob.glob(str(source), recursive=True)) if is_pattern(source) else [source]  # noqa: PTH207
        if not matches:
            raise InputError(f"Nothing matches {source}.")
        paths += [each for match in matches for each in sequences_under(match) or [Path(match)]]
    return list({path.resolve(): path for path in paths}.values())


def sequences_under(source: PathLike) -> list[Path]:
    """The sequence folders in a benchmark's root; none for any other source."""
    if is_live(source) or not Path(source).is_dir() or SequenceFolder.find(source):
        return []
    return [sequence.path for sequence in SequenceFolder.find_all(source)]


def is_pattern(source: PathLike) -> bool:
    return bool(set(str(source)) & set("*?[")) and not is_live(source) and not Path(source).exists()


def _names(paths: list[Path]) -> dict[Path, str]:
    """Each one's stem or, where stems clash, its whole path below their common folder."""
    whole = {path: Path(os.path.abspath(path)) for path in paths}  # noqa: PTH100
    names = {path: full.name if full.is_dir() else full.stem for path, full in whole.items()}
    uses = Counter(name.lower() for name in names.values())
    clashing = [path for path in paths if uses[names[path].lower()] > 1]
    if clashing:
        root = os.path.commonpath([whole[path].parent for path in clashing])
        names |= {path: "-".join(whole[path].relative_to(root).parts) for path in clashing}
    for name, count in Counter(name.lower() for name in names.values()).items():
        if count > 1:
            raise InputError(f"Two sources would both be saved as {name}; rename one.")
    return names


class _Receipt:
    """A file that says from which source, and how, some outputs were made."""

    def __init__(
        self,
        path: Path,
        source: Path,
        outputs: Mapping[str, Path],
        settings: Mapping[str, str | None],
    ) -> None:
        self._path, self._outputs = path, dict(outputs)
        self._ours: dict[str, Any] = {
            "source": portable_path(source, path.parent),
            "content": fingerprint(source),
        }
        self._ours |= {
            "settings": dict(settings),
            "outputs": [portable_path(f, path.parent) for f in outputs.values()],
        }

    def other_source(self) -> Path | None:
        theirs = self._read()
        is_other = theirs and all(theirs[key] != self._ours[key] for key in ("source", "content"))
        return (
            (self._path.parent / theirs["source"]).resolve()
            if is_other and self._outputs["out"].exists()
            else None
        )

    def is_valid(self) -> bool:
        is_known = None not in self._ours["settings"].values()
        return (
            is_known
            and self._read() == self._ours
            and all(map(Path.exists, self._outputs.values()))
        )

    def withdraw(self) -> None:
        self._path.unlink(missing_ok=True)

    def issue(self) -> None:
        with replacing(self._path) as draft:
            draft.write_text(json.dumps(self._ours))

    def _read(self) -> Any:
        return json.loads(self._path.read_text()) if self._path.exists() else None


def _track_one(
    source: Path, outputs: dict[str, Any], options: dict[str, Any], receipt: _Receipt
) -> Summary:
    receipt.withdraw()
    for path in outputs.values():
        remove_drafts(path)
    summary = track(source, **outputs, **options)
    receipt.issue()
    return summary
