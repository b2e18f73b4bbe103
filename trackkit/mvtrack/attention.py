"""Multi-scale deformable attention (Zhu et al., 2021), in plain PyTorch."""

from collections.abc import Sequence
from math import pi

import torch
from torch import Tensor, nn
from torch.nn import functional

from trackkit.mvtrack.scene import LEVELS
from trackkit.mvtrack.settings import Settings


def sample(maps: Tensor, places: Tensor) -> Tensor:
    """(B, C, H, W) at (B, P, Q, 2) places from 0 to 1, as (B, C, P, Q). Zero outside."""
    return functional.grid_sample(maps.float(), 2 * places.float() - 1, align_corners=False)


def deformable_attention(values: Sequence[Tensor], places: Tensor, weights: Tensor) -> Tensor:
    """Each query's weighted sum of samples from every level, as (B, queries, width).

    Args:
        values: for each level, (B, width, H, W).
        places: (B, queries, heads, levels, points, 2), from 0 to 1.
        weights: (B, queries, heads, levels, points).
    """
    batch, queries, heads = weights.shape[:3]
    places, weights = (each.transpose(1, 2).flatten(0, 1) for each in (places, weights))
    parts = [
        (
            sample(value.reshape(batch * heads, -1, *value.shape[2:]), places[:, :, k])
            * weights[:, None, :, k]
        ).sum(-1)
        for k, value in enumerate(values)
    ]
    return torch.stack(parts).sum(0).reshape(batch, values[0].shape[1], queries).transpose(1, 2)


class FeedForward(nn.Module):
    def __init__(self, s: Settings) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(s.width, s.feed_forward), nn.ReLU(), nn.Linear(s.feed_forward, s.width)
        )
        self.norm = nn.LayerNorm(s.width)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.norm(tokens + self.layers(tokens))


class DeformableLayer(nn.Module):
    """Queries look around their reference points in the ground's maps."""

    def __init__(self, s: Settings) -> None:
        super().__init__()
        self.shape = s.heads, LEVELS, s.points
        count = s.heads * LEVELS * s.points
        self.offsets, self.weights = nn.Linear(s.width, 2 * count), nn.Linear(s.width, count)
        self.values, self.output = nn.Conv2d(s.width, s.width, 1), nn.Linear(s.width, s.width)
        self.norm, self.feed_forward = nn.LayerNorm(s.width), FeedForward(s)
        # Each head starts by looking along a direction of its own, a cell further with each point.
        angles = 2 * pi * torch.arange(s.heads) / s.heads
        rays = torch.stack([angles.cos(), angles.sin()], dim=-1)[:, None, None]
        star = rays * torch.arange(1, s.points + 1)[:, None].expand(LEVELS, -1, -1)
        with torch.no_grad():
            self.offsets.bias.copy_(star.flatten())
            for blank in (self.offsets.weight, self.weights.weight, self.weights.bias):
                blank.zero_()

    def forward(
        self,
        queries: Tensor,
        hints: Tensor,
        references: Tensor,
        maps: Sequence[Tensor],
        reach: float = 1.0,
    ) -> Tensor:
        """`hints` are added to the queries as they choose where to look; `reach` scales how far."""
        asked, lead = queries + hints, queries.shape[:2]
        cells = references.new_tensor([level.shape[:1:-1] for level in maps])[:, None]
        offsets = reach * self.offsets(asked).float().view(*lead, *self.shape, 2) / cells
        weights = (
            self.weights(asked).view(*lead, self.shape[0], -1).softmax(-1).view(*lead, *self.shape)
        )
        places = references[:, :, None, None, None] + offsets
        found = deformable_attention([self.values(level) for level in maps], places, weights)
        return self.feed_forward(self.norm(queries + self.output(found)))
