"""Fitting the two networks to recorded examples, with torch."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from trackkit.learnt import status
from trackkit.learnt.network import Singles
from trackkit.training import recording as r

BATCH = 2048  # examples
LEAST_SPREAD = 0.2  # of a feature, when it is standardized
PROPAGATION_ROUNDS = 3
ID_PRICE = 3.0  # frames of a real object that one needless ID is as bad as, beyond its own frame
GOOD_OVERLAP = 0.35, 0.65  # over this range of IoU, a reported box goes from wrong to right
BOX_WEIGHT = 8.0
MOMENTUM = 0.95


def matching_loss(outputs: Tensor, pairs: Tensor) -> Tensor:
    """The negative log-likelihood of each detection's right track, or of none.

    The matching's marginals come from belief propagation (Williams and Lau 2014).
    """
    odds = outputs[:, 0].double().clamp(-25, 25).exp()
    tracks, detections = (torch.unique(pairs[:, k], return_inverse=True)[1] for k in range(2))

    def sums(values: Tensor, index: Tensor) -> Tensor:
        return torch.zeros(int(index.max()) + 1, dtype=values.dtype).index_add(0, index, values)

    to_track = torch.ones_like(odds)
    for _ in range(PROPAGATION_ROUNDS):
        offers = odds * to_track
        to_detection = odds / (1 + (sums(offers, tracks)[tracks] - offers).clamp(min=0))
        totals = 1 + sums(to_detection, detections)
        to_track = 1 / (totals[detections] - to_detection).clamp(min=1)
    is_right = pairs[:, 2].double()
    right = sums(to_detection * is_right, detections) + (sums(is_right, detections) == 0)
    return (totals.log() - right.log()).mean()


def status_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy of the two decisions, and the box's error in its own sizes."""
    targets, (low, high) = targets.float(), GOOD_OVERLAP
    has_id, good = targets[:, r.HAS_ID], ((targets[:, r.OVERLAP] - low) / (high - low)).clamp(0, 1)
    odds = torch.where(has_id > 0, outputs[:, status.REPORT], outputs[:, status.CONFIRM])
    right = torch.where(has_id > 0, good, good * targets[:, r.IS_DUE])
    price = 1 + ID_PRICE * targets[:, r.PRICE] * (1 - has_id) * (
        1 - targets[:, r.IS_DUE] * (good > 0)
    )
    decisions = right * functional.softplus(-odds) + (1 - right) * price * functional.softplus(odds)

    def four(values: Tensor, start: int) -> Tensor:
        return values[:, start : start + 4]

    error = four(outputs, status.TO_SEEN) * four(targets, r.SEEN_BOX) - four(targets, r.TRUE_BOX)
    error = error + four(outputs, status.TO_SLOW) * four(targets, r.SLOW_BOX)
    shift, growth = error[:, :2], error[:, 2:] / 2
    edges = ((shift - growth).abs() + (shift + growth).abs()).sum(dim=1)
    restraint = 1e-3 * outputs[:, status.TO_SEEN :].square().sum(dim=1)
    return (decisions + BOX_WEIGHT * edges * (targets[:, r.OVERLAP] > low) + restraint).mean()


def fit(
    layers: Sequence[Singles],
    features: Any,
    targets: Any,
    steps: int,
    rate: float,
    seed: int,
) -> list[Singles]:
    """Carry on from these layers. Targets that are whole numbers are pairs; others, statuses."""
    torch.set_num_threads(1)
    random, are_pairs = np.random.default_rng(seed), targets.dtype.kind == "i"
    sample = torch.from_numpy(features[random.integers(len(features), size=20_000)]).float()
    mean, spread = sample.mean(dim=0), sample.std(dim=0).clamp(min=LEAST_SPREAD)
    weights, biases = ([torch.tensor(each[part]) for each in layers] for part in (slice(-1), -1))
    biases[0], weights[0] = biases[0] + mean @ weights[0], weights[0] * spread[:, None]
    for parameter in (*weights, *biases):
        parameter.requires_grad_()
    adam = torch.optim.Adam([weights[-1], *biases], betas=(0.9, 0.99))
    momenta = [torch.zeros_like(weight) for weight in weights[:-1]]
    batches = _pair_batches(targets[:, 3], random) if are_pairs else _batches(len(targets), random)
    for step, rows in zip(range(steps), batches, strict=False):
        values = (torch.from_numpy(features.take(rows, axis=0)).float() - mean) / spread
        for k, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
            values = torch.addmm(bias, values.relu() if k else values, weight)
        loss = (matching_loss if are_pairs else status_loss)(
            values, torch.from_numpy(targets.take(rows, axis=0))
        )
        loss.backward()  # type: ignore[no-untyped-call]
        now = rate * min((step + 1) / 50, 1 - step / steps)
        adam.param_groups[0]["lr"] = now / 2
        adam.step()
        adam.zero_grad()
        for weight, momentum in zip(weights, momenta, strict=False):
            _muon_step(weight, momentum, now)
    with torch.no_grad():
        weights[0] = weights[0] / spread[:, None]
        biases[0] = biases[0] - mean @ weights[0]
        return [torch.vstack(layer).numpy() for layer in zip(weights, biases, strict=True)]


@torch.no_grad()
def _muon_step(weight: Tensor, momentum: Tensor, rate: float) -> None:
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
    weight.mul_(1 - 0.03 * rate).sub_(direction.T, alpha=rate)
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
