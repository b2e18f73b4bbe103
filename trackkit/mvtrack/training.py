"""`train`: fitting a network to a site, through Accelerate."""

import os
import time
from collections import defaultdict
from collections.abc import Callable
from math import cos, pi
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.state import AcceleratorState
from accelerate.utils import send_to_device

from trackkit.core.defaults import TRAINING_HOLD_OUT, TRAINING_PRESET
from trackkit.core.errors import InputError, unknown_name
from trackkit.core.files import Interrupted, PathLike
from trackkit.core.part import describe
from trackkit.core.progress import with_progress
from trackkit.data.trajectories import Paths
from trackkit.detectors.torch_models import torch_device
from trackkit.io.site import Site
from trackkit.mvtrack import storage
from trackkit.mvtrack.examples import Examples, Labelled, digest_of
from trackkit.mvtrack.history import History, write_history
from trackkit.mvtrack.labels import read_labelled
from trackkit.mvtrack.network import Network
from trackkit.mvtrack.objective import Objective
from trackkit.mvtrack.scene import Scene
from trackkit.mvtrack.settings import PRESETS
from trackkit.mvtrack.validation import validate
from trackkit.pipeline.stopping import Stop
from trackkit.pipeline.threads import prefetched

STATE = "training.safetensors"
PRECISIONS = ("no", "bf16", "fp16")
WARM_UP, MAX_GRADIENT, WEIGHT_DECAY = 0.04, 20.0, 0.01


def train(
    rig: PathLike | Site,
    out: PathLike,
    *,
    truth: PathLike | Paths | None = None,
    preset: str = TRAINING_PRESET,
    frames: range | None = None,
    hold_out: float = TRAINING_HOLD_OUT,
    precision: str | None = None,
    device: str | None = None,
    report: Callable[[dict[str, float]], None] = lambda row: None,
    progress: bool = False,
    **settings: Any,
) -> History:
    """Train a network into the folder `out`, carrying on from where an earlier call stopped.

    Args:
        rig: a rig file, or a data set's folder.
        out: gets model.safetensors, the loss curves, and the state to resume from.
        truth: a CSV of ground tracks; by default the data set's.
        preset: "small" or "paper".
        frames: use only these; by default all, or a data set's training split.
        hold_out: the share of them, at the end, that is held out and scored after each epoch.
        precision: "bf16", "fp16" or "no"; by default bf16 where the hardware has it.
        device: "cpu" keeps it off the GPU.
        report: called with each epoch's row of the history.
        progress: show a progress bar on a terminal.
        **settings: any of `Settings`, in place of the preset's.

    Returns:
        A row for each epoch, with its mean losses and validation scores.
    """
    if preset not in PRESETS:
        raise unknown_name("preset", preset, PRESETS)
    if not 0 <= hold_out <= 0.5:
        raise InputError(f"The share to hold out must be from 0 to 0.5, not {hold_out}.")
    if Path(out).is_file():
        raise InputError(f"{out} is a file; training writes a folder.")
    accelerator = _accelerator(device, precision)
    progress = progress and accelerator.is_main_process
    scene, labelled = read_labelled(
        rig, truth, frames, PRESETS[preset].replace(**settings), progress
    )
    split = len(labelled) - round(hold_out * len(labelled))
    run = Run(accelerator, scene, labelled[:split], Path(out))
    with Stop() as stop:
        while len(run.history) < scene.settings.epochs:
            is_whole = run.fit_epoch(stop, progress)
            if is_whole:
                run.close_epoch(labelled[split:])
            run.save()
            if not is_whole:
                raise Interrupted
            if accelerator.is_main_process:
                report(run.history[-1])
    if not Path(out, storage.MODEL).exists():
        run.save()
    return run.history


def _accelerator(device: str | None, precision: str | None) -> Accelerator:
    is_launched = "LOCAL_RANK" in os.environ  # then the launcher has chosen each process's GPU
    chosen = (
        torch.device("cuda")
        if is_launched and device is None and torch.cuda.is_available()
        else torch_device(device)
    )
    on_cpu = chosen.type == "cpu"
    if chosen.type == "cuda" and chosen.index is not None and not is_launched:
        torch.cuda.set_device(chosen)
    if precision is None:
        has_bf16 = (
            torch.cpu._is_avx512_bf16_supported() if on_cpu else torch.cuda.is_bf16_supported(False)
        )
        precision = "bf16" if has_bf16 else "no"
    if precision not in PRECISIONS:
        raise unknown_name("precision", precision, PRECISIONS)
    AcceleratorState._reset_state(not is_launched)  # or it keeps the last call's settings
    # Some parameters go unused when nobody moves, and the buffers never change.
    some_unused = DistributedDataParallelKwargs(
        find_unused_parameters=True, broadcast_buffers=False
    )
    return Accelerator(cpu=on_cpu, mixed_precision=precision, kwargs_handlers=[some_unused])


class Run:
    """The state of one training, and its folder."""

    def __init__(
        self, accelerator: Accelerator, scene: Scene, frames: list[Labelled], folder: Path
    ) -> None:
        self._accelerator, self._folder, self._scene, s = accelerator, folder, scene, scene.settings
        self._examples = Examples(frames, scene)
        self._epoch_steps = max(1, len(frames) // (s.clip * accelerator.num_processes))
        self._fingerprint = [self._epoch_steps, digest_of(frames)]
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(s.seed)
            self._objective = Objective(
                Network(scene, s.pretrained and not (folder / STATE).exists())
            )
        named = [
            (k, p)
            for k, p in self._objective.to(accelerator.device).named_parameters()
            if p.requires_grad
        ]
        groups = [
            [p for k, p in named if (".stages." in k) == is_resnet] for is_resnet in (False, True)
        ]
        self._optimizer = torch.optim.AdamW(
            [{"params": g} for g in groups], weight_decay=WEIGHT_DECAY, fused=True
        )
        self._step, self.history = 0, History()
        self._sums: dict[str, float] = {}
        if (folder / STATE).exists():
            self._restore()
        elif (folder / storage.MODEL).exists():
            raise InputError(
                f"{folder} holds a trained network already; train into another folder."
            )
        self._model, self._stepper = accelerator.prepare(self._objective, self._optimizer)

    def fit_epoch(self, stop: Stop, progress: bool) -> bool:
        """Go on to the end of the epoch. False if it was stopped before that."""
        accelerator, s, epoch = self._accelerator, self._scene.settings, len(self.history) + 1
        steps = range(self._step, epoch * self._epoch_steps)
        ours = [step * accelerator.num_processes + accelerator.process_index for step in steps]
        examples = prefetched(map(self._examples.__getitem__, ours))
        for example in with_progress(
            examples, f"Epoch {epoch} of {s.epochs}", len(steps), progress
        ):
            started, done = time.perf_counter(), (self._step + 0.5) / (s.epochs * self._epoch_steps)
            pace = min(done / WARM_UP, (1 + cos(pi * done)) / 2)
            for group, rate in zip(
                self._optimizer.param_groups, (s.learning_rate, s.backbone_rate), strict=True
            ):
                group["lr"] = pace * rate
            losses = self._model(send_to_device(example, accelerator.device))
            if self._anywhere(not losses["total"].isfinite()):
                raise InputError(
                    "The loss is no longer finite. Try a lower learning_rate, in a new folder."
                )
            accelerator.backward(losses["total"])
            accelerator.clip_grad_norm_(self._model.parameters(), MAX_GRADIENT)
            self._stepper.step()
            self._stepper.zero_grad()
            self._step += 1
            shares = {name: loss.item() / self._epoch_steps for name, loss in losses.items()}
            for name, share in (shares | {"seconds": time.perf_counter() - started}).items():
                self._sums[name] = self._sums.get(name, 0.0) + share
            if self._anywhere(stop.is_requested):
                return False
        return True

    def _anywhere(self, flag: bool) -> bool:
        """Whether any process has it, so that all leave the loop together."""
        flags = torch.tensor(float(flag), device=self._accelerator.device)
        return bool(self._accelerator.reduce(flags, "sum"))

    def close_epoch(self, held_out: list[Labelled]) -> None:
        is_ours = len(held_out) > 1 and self._accelerator.is_main_process
        scores = validate(self._objective.network, held_out) if is_ours else {}
        self.history.append({"epoch": len(self.history) + 1} | self._sums | scores)
        self._sums = {}

    def save(self) -> None:
        if self._accelerator.is_main_process:
            self._write()
        self._accelerator.wait_for_everyone()

    def _write(self) -> None:
        moments = self._optimizer.state_dict()["state"]
        tensors = {
            f"optimizer/{k}/{name}": v for k, state in moments.items() for name, v in state.items()
        }
        notes = {
            "step": self._step,
            "history": self.history,
            "sums": self._sums,
            "data": self._fingerprint,
        }
        storage.write(
            self._folder / storage.MODEL, self._scene, self._objective.network.state_dict()
        )
        storage.write(
            self._folder / STATE, self._scene, self._objective.state_dict() | tensors, **notes
        )
        if self.history:
            write_history(self._folder, self.history)

    def _restore(self) -> None:
        scene, tensors, notes = storage.read(self._folder / STATE)
        changed = [
            name for name, value in scene.settings if getattr(self._scene.settings, name) != value
        ]
        if (
            changed
            or describe(scene) != describe(self._scene)
            or notes["data"] != self._fingerprint
        ):
            what = ", ".join(changed) or "data"
            raise InputError(
                f"{self._folder} holds a training with other {what}; use another folder."
            )
        moments: dict[int, dict[str, Any]] = defaultdict(dict)
        for key in [key for key in tensors if key.startswith("optimizer/")]:
            _, index, name = key.split("/")
            moments[int(index)][name] = tensors.pop(key)
        self._objective.load_state_dict(tensors)
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": dict(moments)})
        self._step, self.history, self._sums = notes["step"], notes["history"], notes["sums"]
