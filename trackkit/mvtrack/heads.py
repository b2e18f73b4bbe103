"""Two ways to say where people are: a heatmap, or a set of coordinates. Each has its loss."""

from collections.abc import Sequence
from math import log

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn
from torch.nn import functional

from trackkit.mvtrack.attention import DeformableLayer
from trackkit.mvtrack.scene import LEVELS
from trackkit.mvtrack.settings import Settings
from trackkit.mvtrack.views import Pyramid, block

PRIOR_LOGIT = log(0.02 / 0.98)  # most places are empty
FAINTEST = 0.05
PLACE_WEIGHT = 10.0  # of a coordinate's error, in floor sides, against its score's


def peak_layers(width: int) -> nn.Module:
    last = nn.Conv2d(width, 1, 1)
    nn.init.constant_(last.bias, PRIOR_LOGIT)  # type: ignore[arg-type]
    return nn.Sequential(block(width, width), last, nn.Flatten(0, 1))


def bumps(places: Tensor, shape: Sequence[int], sigma: float) -> Tensor:
    """(H, W), with a Gaussian for each of (N, 2) places from 0 to 1, which is 1 in its own cell."""
    size = places.new_tensor([shape[1], shape[0]])
    cells = places[((places >= 0) & (places < 1)).all(-1)] * size
    x, y = (torch.arange(side, device=places.device) + 0.5 for side in (shape[1], shape[0]))
    squared = (x - cells[:, 0, None, None]) ** 2 + (y[:, None] - cells[:, 1, None, None]) ** 2
    heat = functional.pad((-squared / (2 * sigma**2)).exp(), (0, 0, 0, 0, 0, 1)).amax(0)
    heat[cells[:, 1].long(), cells[:, 0].long()] = 1.0
    return heat


def focal_loss(logits: Tensor, target: Tensor) -> Tensor:
    """With the exponents 2 and 4, for each person."""
    logits, is_peak = logits.float(), target == 1
    chance = logits.sigmoid()
    hit = (1 - chance) ** 2 * functional.logsigmoid(logits)
    miss = (1 - target) ** 4 * chance**2 * functional.logsigmoid(-logits)
    return -torch.where(is_peak, hit, miss).sum() / is_peak.sum().clamp(min=1)


class HeatmapHead(nn.Module):
    def __init__(self, s: Settings) -> None:
        super().__init__()
        self.sigma = s.sigma
        self.pyramid, self.peaks = Pyramid([s.width] * LEVELS, s.width), peak_layers(s.width)

    def forward(self, ground: Sequence[Tensor]) -> Tensor:
        """Logits, as (frames, rows, columns)."""
        return self.peaks(self.pyramid(ground)[0]).float()

    def loss(self, logits: Tensor, places: Sequence[Tensor]) -> Tensor:
        return focal_loss(
            logits, torch.stack([bumps(p, logits.shape[1:], self.sigma) for p in places])
        )

    def people(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """One frame's 3 x 3 peaks, each at the centre of mass of its cells, and their scores."""
        heat = logits.sigmoid()
        is_peak = (heat == functional.max_pool2d(heat[None], 3, 1, 1)[0]) & (heat > FAINTEST)
        rows, columns = is_peak.nonzero().T
        around = functional.pad(heat, (1, 1, 1, 1)).unfold(0, 3, 1).unfold(1, 3, 1)[rows, columns]
        steps, mass = heat.new_tensor([-1, 0, 1]), around.sum((1, 2))
        x, y = columns + around.sum(1) @ steps / mass, rows + around.sum(2) @ steps / mass
        return (torch.stack([x, y], -1) + 0.5) / heat.new_tensor(heat.shape[::-1]), heat[
            rows, columns
        ]


class CoordinateHead(nn.Module):
    """Sparse queries that each regress a place and a score, matched to the truth as in DETR."""

    def __init__(self, s: Settings) -> None:
        super().__init__()
        self.queries = nn.Parameter(torch.randn(1, s.queries, s.width))
        self.references = nn.Parameter(torch.rand(1, s.queries, 2).logit(0.02))
        self.talks = nn.ModuleList(
            nn.MultiheadAttention(s.width, s.heads, batch_first=True)
            for _ in range(s.decoder_layers)
        )
        self.layers = nn.ModuleList(DeformableLayer(s) for _ in range(s.decoder_layers))
        self.output = nn.Linear(s.width, 3)
        nn.init.zeros_(self.output.weight)

    def forward(self, ground: Sequence[Tensor]) -> Tensor:
        """x, y and a logit, as (frames, queries, 3)."""
        tokens = hints = self.queries.expand(len(ground[0]), -1, -1)
        for talk, layer in zip(self.talks, self.layers, strict=True):
            tokens = layer(
                tokens + talk(tokens, tokens, tokens)[0], hints, self.references.sigmoid(), ground
            )
        output = self.output(tokens).float()
        return torch.cat(
            [(self.references + output[..., :2]).sigmoid(), output[..., 2:] + PRIOR_LOGIT], -1
        )

    def loss(self, output: Tensor, places: Sequence[Tensor]) -> Tensor:
        target, error = torch.zeros_like(output[..., 2]), output.new_zeros(())
        for frame, (found, truth) in enumerate(zip(output, places, strict=True)):
            gaps = PLACE_WEIGHT * (found[:, None, :2] - truth).abs().sum(-1)
            rows, columns = linear_sum_assignment(
                (gaps - found[:, 2:].sigmoid()).detach().nan_to_num().cpu().numpy()
            )
            target[frame, rows], error = 1.0, error + gaps[rows, columns].sum()
        return focal_loss(output[..., 2], target) + error / target.sum().clamp(min=1)

    def people(self, output: Tensor) -> tuple[Tensor, Tensor]:
        scores = output[:, 2].sigmoid()
        return output[scores > FAINTEST, :2], scores[scores > FAINTEST]
