"""What the commands print."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trackkit.calibration.results import RigCalibration
    from trackkit.multicam.agreement import Agreement
    from trackkit.pipeline.run import Summary

MAX_PAIRS = 28


def say(message: str) -> None:
    """A remark for people. Standard output is kept for results."""
    print(message, file=sys.stderr)


def wrote(*paths: object) -> str:
    """A sentence to add, naming those that are files."""
    *others, last = [str(path) for path in paths if path and str(path) != "-"] or [""]
    return f" Wrote {', '.join(others)}{' and ' if others else ''}{last}." if last else ""


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Explain the wait, if Numba turns out to have nothing cached."""
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        done = False

        def on_start(self, _: Any) -> None:
            if not self.done:
                self.done = True
                say("Compiling for this machine: up to a minute, the first time a feature is used.")

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield


def say_site(summary: "Summary", units: str | None, *paths: object) -> None:
    _say_agreement(summary.agreement)
    say_counts(summary.counts, units)
    say(
        f"{summary.people} IDs in {summary.steps} steps, in {summary.seconds:.1f} s.{wrote(*paths)}"
    )


def _say_agreement(agreement: "Agreement | None") -> None:
    if agreement is None:
        return
    worst = sorted(agreement.medians().items(), key=lambda item: -item[1])
    for (a, b), metres in worst[:MAX_PAIRS]:
        say(f"{a} and {b} place people {metres:.2f} m apart (median).")
    if len(worst) > MAX_PAIRS:
        say(f"The other {len(worst) - MAX_PAIRS} pairs agree better.")
    for name in agreement.suspects():
        say(f"Warning: {name} agrees with no other camera. Check its calibration and its clock.")
    if loners := agreement.loners():
        say(f"Not checked, for want of people in a shared view: {', '.join(loners)}.")


def say_rig(rig: "RigCalibration") -> None:
    for name, placed in rig.cameras.items():
        print(f"{name}:" + " its calibration is kept." * (placed.mounting is None))
        if m := placed.mounting:
            print(f"  {m.height:.2f} m up, with a vertical field of view of {m.fov:.1f} degrees")
            print(f"  tilt {m.tilt:.1f} and roll {m.roll:.1f} degrees")
        if placed.offset.error > 1e-3:
            print(f"  {placed.offset:.2f} s to add to its clock")
        if seconds := placed.shared_seconds:
            print(f"  {seconds:.0f} s of paths are in other views too, {placed.gap:.2f} m apart")
    print(f"People's boxes are {rig.stature:.2f} m tall. Intervals are 95%.")
    for name, reason in rig.left_out.items():
        say(f"Warning: {name} is left out. {reason}")


def say_counts(rows: list[dict[str, Any]], units: str | None) -> None:
    for row in rows:
        name = row["name"] if row["class"] == "all" else f"  {row['class']}"
        parts = [f"{row['in']} {row['in_name']}", f"{row['out']} {row['out_name']}"]
        parts += [f"at most {row['peak']} at once"] * (row["kind"] == "zone")
        parts += [f"{row['mean_dwell']:.1f} s a visit"] * (row["mean_dwell"] > 0)
        parts += [f"85% at up to {row['speed_85']:.1f} {units or 'm/s'}"] * (row["speed_85"] > 0)
        say(f"{name}: {', '.join(parts)}.")
