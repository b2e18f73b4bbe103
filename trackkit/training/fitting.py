"""Fitting the two networks to recorded examples, with torch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from trackkit.learnt import status
from trackkit.learnt.features import PAIR_CLASS_FEATURES, STATUS_CLASS_FEATURES
from trackkit.learnt.network import Singles
from trackkit.training import recording as r
from trackkit.training.plan import BATCH, Plan

LEAST_SPREAD = 0.2  # of a feature, when it is standardized
PROPAGATION_ROUNDS = 3
ID_PRICE = 4.0  # what a needless ID adds to the loss of confirming a new track, in frames
GOOD_OVERLAP = 0.25, 0.6  # over this range of IoU, a reported box goes from wrong to right
MINOR_WEIGHT = 0.3  # of a detection that no track with an ID might take, beside 1.3
BOX_WEIGHT = 8.0
MOMENTUM, WARM_UP = 0.95, 50
# A class's features get more noise, since they are few for each scene and would tell which it is.
NOISE_ROWS, CLASS_NOISE = 2**15, 3.0


def matching_loss(outputs: Tensor, pairs: Tensor) -> Tensor:
    """The negative log-likelihood of each detection's right track, or of none.

    The matching's marginals come from belief propagation (Williams and Lau 2014).
    """
    odds = outputs[:, 0].double().clamp(-25, 25).exp()
    tracks, detections = (
        torch.unique(pairs[:, k], return_inverse=True)[1] for k in (r.TRACK, r.DETECTION)
    )

    def sums(values: Tensor, index: Tensor) -> Tensor:
        return torch.zeros(int(index.max()) + 1, dtype=values.dtype).index_add(0, index, values)

    to_track = torch.ones_like(odds)
    for _ in range(PROPAGATION_ROUNDS):
        offers = odds * to_track
        to_detection = odds / (1 + (sums(offers, tracks)[tracks] - offers).clamp(min=0))
        totals = 1 + sums(to_detection, detections)
        to_track = 1 / (totals[detections] - to_detection).clamp(min=1)
    is_right = pairs[:, r.IS_RIGHT].double()
    right = sums(to_detection * is_right, detections) + (sums(is_right, detections) == 0)
    weights = sums(pairs[:, r.HAS_ID].double(), detections) > 0
    return ((totals.log() - right.log()) * (MINOR_WEIGHT + weights)).mean()


def status_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy of the two decisions, and the box's error in its own sizes."""
    targets, (low, high) = targets.float(), GOOD_OVERLAP
    good = ((targets[:, r.OVERLAP] - low) / (high - low)).clamp(0, 1)
    report, confirm = outputs[:, status.REPORT], outputs[:, status.CONFIRM]
    due = good * targets[:, r.IS_DUE]
    price = 1 + ID_PRICE * targets[:, r.PRICE] * (due == 0)
    confirming = due * functional.softplus(-confirm) + (1 - due) * price * functional.softplus(
        confirm
    )
    decisions = functional.binary_cross_entropy_with_logits(report, good, reduction="none")
    decisions = decisions + targets[:, r.IS_SEEN] * confirming

    def four(values: Tensor, start: int) -> Tensor:
        return values[:, start : start + 4]

    error = four(outputs, status.TO_SEEN) * four(targets, r.SEEN_BOX) - four(targets, r.TRUE_BOX)
    error = error + four(outputs, status.TO_SLOW) * four(targets, r.SLOW_BOX)
    shift, growth = error[:, :2], error[:, 2:] / 2
    edges = ((shift - growth).abs() + (shift + growth).abs()).sum(dim=1)
    restraint = 1e-3 * outputs[:, status.TO_SEEN :].square().sum(dim=1)
    return (decisions + BOX_WEIGHT * edges * (targets[:, r.OVERLAP] > low) + restraint).mean()


def fit_pairs(layers: Sequence[Singles], features: Any, pairs: Any, plan: Plan) -> list[Singles]:
    batches = _pair_batches(pairs[:, r.GROUP], np.random.default_rng(plan.seed))
    return _fit(layers, features, pairs, batches, matching_loss, PAIR_CLASS_FEATURES, plan)


def fit_statuses(
    layers: Sequence[Singles], features: Any, targets: Any, plan: Plan
) -> list[Singles]:
    batches = _batches(len(targets), np.random.default_rng(plan.seed))
    return _fit(layers, features, targets, batches, status_loss, STATUS_CLASS_FEATURES, plan)


def _fit(
    layers: Sequence[Singles],
    features: Any,
    targets: Any,
    batches: Iterator[Any],
    loss_of: Callable[[Tensor, Tensor], Tensor],
    class_features: int,
    plan: Plan,
) -> list[Singles]:
    """Carry on from these layers. It works on standardized features, and folds that back in."""
    if not len(features):
        return list(layers)
    random = np.random.default_rng(plan.seed)
    sample = torch.from_numpy(features[random.integers(len(features), size=20_000)]).float()
    mean, spread = sample.mean(dim=0), sample.std(dim=0).clamp(min=LEAST_SPREAD)
    weights, biases = ([torch.tensor(each[part]) for each in layers] for part in (slice(-1), -1))
    biases[0], weights[0] = biases[0] + mean @ weights[0], weights[0] * spread[:, None]
    for parameter in (*weights, *biases):
        parameter.requires_grad_()
    adam = torch.optim.Adam([weights[-1], *biases], betas=(0.9, 0.99))
    momenta = [torch.zeros_like(weight) for weight in weights[:-1]]
    noise = plan.noise * random.standard_normal((NOISE_ROWS, len(mean)), np.float32)
    noise[:, -class_features:] *= CLASS_NOISE
    with _one_thread():
        for step, rows in zip(range(plan.steps), batches, strict=False):
            values = (torch.from_numpy(features.take(rows, axis=0)).float() - mean) / spread
            values += torch.from_numpy(
                noise.take(random.integers(NOISE_ROWS, size=len(rows)), axis=0)
            )
            for k, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
                values = torch.addmm(bias, values.relu() if k else values, weight)
            loss_of(values, torch.from_numpy(targets.take(rows, axis=0))).backward()  # type: ignore[no-untyped-call]
            rate = float(np.interp(step, (0, plan.steps), plan.rates)) * min(
                (step + 1) / WARM_UP, 1
            )
            adam.param_groups[0]["lr"] = rate / 2
            adam.step()
            adam.zero_grad()
            for weight, momentum in zip(weights, momenta, strict=False):
                _muon_step(weight, momentum, rate, plan.decay)
    with torch.no_grad():
        weights[0] = weights[0] / spread[:, None]
        biases[0] = biases[0] - mean @ weights[0]
        return [torch.vstack(layer).numpy() for layer in zip(weights, biases, strict=True)]


@contextmanager
def _one_thread() -> Iterator[None]:
    """Quicker for such small matrices, and its sums come out the same every time."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@torch.no_grad()
def _muon_step(weight: Tensor, momentum: Tensor, rate: float, decay: float) -> None:
    """A step along the orthogonalized momentum (Jordan et al. 2024), which suits small networks.

    torch's own Muon works in bfloat16, which most CPUs do slowly.
    """
    assert weight.grad is not None
    momentum.lerp_(weight.grad, 1 - MOMENTUM)
    direction = weight.grad.lerp(momentum, MOMENTUM).T
    direction = direction / (direction.norm() + 1e-12)
    for _ in range(5):
        gram = direction @ direction.T
        direction = 3.4445 * direction + (2.0315 * gram @ gram - 4.775 * gram) @ direction
    weight.mul_(1 - decay * rate).sub_(direction.T, alpha=rate)
    weight.grad = None


def _batches(count: int, random: np.random.Generator) -> Iterator[Any]:
    while True:
        yield random.integers(count, size=BATCH)


def _pair_batches(groups: Any, random: np.random.Generator) -> Iterator[Any]:
    """Whole groups, since the pairs of one frame compete."""
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    lengths = np.diff(starts, append=len(groups))
    count = min(max(round(BATCH / lengths.mean()), 1), len(starts))
    while True:
        chosen = random.choice(len(starts), count, replace=False)
        ends = lengths[chosen].cumsum()
        yield np.arange(ends[-1]) + np.repeat(
            starts[chosen] - ends + lengths[chosen], lengths[chosen]
        )
