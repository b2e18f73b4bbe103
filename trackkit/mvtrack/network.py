"""The whole model."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from trackkit.mvtrack.attention import DeformableLayer, FeedForward, sample
from trackkit.mvtrack.heads import CoordinateHead, HeatmapHead, peak_layers
from trackkit.mvtrack.scene import LEVELS, Scene
from trackkit.mvtrack.settings import Settings
from trackkit.mvtrack.views import Backbone, Lifting

MIN_REACH, MAX_REACH = 0.25, 3.0  # times the usual step


class Encoded(NamedTuple):
    """What the network makes of some frames."""

    views: Tensor  # (frames, views, width, H, W), the finest features of each image
    lifted: list[Tensor]  # for each level, (frames, width, rows, columns)
    ground: list[Tensor]  # the same, after the encoder

    def frame(self, k: int) -> Self:
        return type(self)(
            self.views[k, None], *([level[k, None] for level in maps] for maps in self[1:])
        )

    def detached(self) -> Self:
        return type(self)(
            self.views.detach(), *([level.detach() for level in maps] for maps in self[1:])
        )


class Encoder(nn.Module):
    """Every cell of every level is a query."""

    def __init__(self, s: Settings, cells: tuple[int, int]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(DeformableLayer(s) for _ in range(s.encoder_layers))
        self.position = nn.Sequential(nn.Linear(3, s.width), nn.ReLU(), nn.Linear(s.width, s.width))
        places = []
        for level in range(LEVELS):
            x, y = ((torch.arange(side >> level) + 0.5) / (side >> level) for side in cells)
            places.append(torch.cartesian_prod(torch.tensor([float(level)]), y, x).flip(1))
        self.places: Tensor = nn.Buffer(torch.cat(places)[None], persistent=False)  # x, y, level

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        hints, sizes = self.position(self.places), [level.shape[2:].numel() for level in maps]
        tokens = torch.cat([level.flatten(2) for level in maps], dim=2).transpose(1, 2)
        for layer in self.layers:
            tokens = layer(tokens, hints, self.places[..., :2], maps)
            parts = tokens.transpose(1, 2).split(sizes, dim=2)
            maps = [part.reshape(level.shape) for part, level in zip(parts, maps, strict=True)]
        return maps


class Interaction(nn.Module):
    """A track's query takes in its person's features in each view."""

    def __init__(self, s: Settings) -> None:
        super().__init__()
        self.is_cross = s.interaction == "cross"
        self.tracks, self.views, self.norm = FeedForward(s), FeedForward(s), nn.LayerNorm(s.width)
        # The extra key is what a person who is in no view attends to.
        self.attention = nn.MultiheadAttention(s.width, s.heads, add_bias_kv=True, batch_first=True)

    def forward(self, tracks: Tensor, views: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """(N, 1, width) and (N, views, width), with a mask of the views that do not show them."""
        tracks, views = self.tracks(tracks), self.views(views)
        if self.is_cross:
            return self.norm(tracks + self.attention(tracks, views, views, hidden)[0]), views
        both, hidden = torch.cat([tracks, views], dim=1), nn.functional.pad(hidden, (1, 0))
        both = self.norm(both + self.attention(both, both, both, hidden)[0])
        return both[:, :1], both[:, 1:]


class Network(nn.Module):
    def __init__(self, scene: Scene, pretrained: bool = False) -> None:
        super().__init__()
        s, self.scene = scene.settings, scene
        self.backbone, self.lifting = Backbone(s, pretrained), Lifting(s, len(scene.cameras))
        self.fusion = nn.ModuleList(
            nn.Conv2d(2 * s.width, s.width, 1) for _ in range(LEVELS * s.two_frames)
        )
        self.encoder = Encoder(s, scene.cells)
        self.head = HeatmapHead(s) if s.head == "heatmap" else CoordinateHead(s)
        self.view_head = peak_layers(s.width) if s.view_branch else None
        self.interactions = nn.ModuleList(
            Interaction(s) for _ in range(s.interaction_layers * s.interacts)
        )
        self.decoder = nn.ModuleList(DeformableLayer(s) for _ in range(s.decoder_layers))
        self.step = nn.Linear(1, s.width)
        self.offset = nn.Sequential(nn.Linear(s.width, s.width), nn.ReLU(), nn.Linear(s.width, 2))
        for level in range(LEVELS):
            grid = torch.from_numpy(scene.lifting_grid(level)).float()
            self.register_buffer(f"grid{level}", grid, persistent=False)

    @property
    def grids(self) -> list[Tensor]:
        return [self.get_buffer(f"grid{level}") for level in range(LEVELS)]

    def encode(
        self, images: Tensor, before: Encoded | None = None, grids: Sequence[Tensor] | None = None
    ) -> Encoded:
        """Consecutive frames, as (frames, views, 3, H, W) BGR. `before` is the one before them."""
        features = self.backbone(images.flatten(0, 1).float())
        lifted = self.lifting(
            features, [grid.repeat(len(images), 1, 1, 1) for grid in grids or self.grids]
        )
        maps = list(lifted)
        for k, fuse in enumerate(self.fusion):
            first = lifted[k][:1] if before is None else before.lifted[k]
            maps[k] = lifted[k] + fuse(
                torch.cat([lifted[k], torch.cat([first, lifted[k][:-1]]).detach()], dim=1)
            )
        return Encoded(features[0].unflatten(0, images.shape[:2]), lifted, self.encoder(maps))

    def offsets(
        self, before: Encoded, now: Encoded, places: Tensor, bodies: Tensor, dt: float
    ) -> Tensor:
        """How many metres the people at (N, 2) places have moved between two frames.

        `bodies` is where each of them was in each image, as (views, N, 2).
        """
        queries = sample(before.ground[0], places[None, None])[0].permute(2, 1, 0)
        views = sample(before.views[0], bodies[:, None])[:, :, 0].permute(2, 0, 1)
        for interaction in self.interactions:
            queries, views = interaction(queries, views, ((bodies < 0) | (bodies > 1)).any(-1).T)
        steps = min(dt / self.scene.step, MAX_REACH)
        queries, hints = queries.transpose(0, 1), self.step(places.new_tensor([steps]))
        for layer in self.decoder:
            queries = layer(queries, hints, places[None], now.ground, max(steps, MIN_REACH))
        return steps * self.offset(queries[0] + hints).float()
