"""From images to features on the ground."""

from collections.abc import Sequence
from typing import Any

import timm
import torch
from timm.layers.norm_act import freeze_batch_norm_2d
from torch import Tensor, nn
from torch.nn import functional

from trackkit.core.errors import InputError
from trackkit.detectors.reid import IMAGENET_MEAN, IMAGENET_STD
from trackkit.mvtrack.attention import sample
from trackkit.mvtrack.scene import LEVELS
from trackkit.mvtrack.settings import Settings

IMAGENET_WEIGHTS = "resnet18.a1_in1k"
CHANNELS = 64, 128, 256


def block(inputs: int, outputs: int, size: int = 3) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, padding=size // 2), nn.GroupNorm(4, outputs), nn.ReLU()
    )


class Pyramid(nn.Module):
    """A feature pyramid network: each level gets what the coarser ones know."""

    def __init__(self, channels: Sequence[int], width: int) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(block(count, width, 1) for count in channels)

    def forward(self, levels: Sequence[Tensor]) -> list[Tensor]:
        maps = [lateral(level) for lateral, level in zip(self.laterals, levels, strict=True)]
        for k in reversed(range(len(maps) - 1)):
            maps[k] = maps[k] + functional.interpolate(
                maps[k + 1], maps[k].shape[2:], mode="bilinear"
            )
        return maps


class Backbone(nn.Module):
    """The first three stages of ResNet-18, with frozen batch norm, and a pyramid."""

    def __init__(self, s: Settings, pretrained: bool) -> None:
        super().__init__()
        try:
            resnet: Any = timm.create_model(
                IMAGENET_WEIGHTS, pretrained=pretrained, zero_init_last=False
            )
        except (OSError, RuntimeError) as error:
            raise InputError(
                f"Could not fetch timm/{IMAGENET_WEIGHTS} from the Hugging Face Hub: {error}"
            ) from None
        stem = nn.Sequential(resnet.conv1, resnet.bn1, resnet.act1, resnet.maxpool, resnet.layer1)
        self.stages = freeze_batch_norm_2d(nn.ModuleList([stem, resnet.layer2, resnet.layer3]))
        self.stages[: s.frozen_stages].requires_grad_(False)
        self.pyramid = Pyramid(CHANNELS, s.width)

    def forward(self, images: Tensor) -> list[Tensor]:
        """From (N, 3, H, W) BGR, 0 to 255."""
        mean, std = 255 * images.new_tensor([IMAGENET_MEAN, IMAGENET_STD])[..., None, None]
        levels = [((images.flip(1) - mean) / std).contiguous(memory_format=torch.channels_last)]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        return list(self.pyramid(levels[1:]))


class Lifting(nn.Module):
    """Each voxel samples every view; 1 x 1 convolutions then fuse the heights and the cameras."""

    def __init__(self, s: Settings, views: int) -> None:
        super().__init__()
        self.views, self.layers = views, s.heights
        self.heights = nn.ModuleList(
            nn.Conv2d(s.heights * s.width, s.width, 1) for _ in range(LEVELS)
        )
        self.cameras = nn.ModuleList(
            nn.Sequential(block(views * s.width, s.width, 1), block(s.width, s.width))
            for _ in range(LEVELS)
        )

    def forward(self, features: Sequence[Tensor], grids: Sequence[Tensor]) -> list[Tensor]:
        """From levels by frame and then by view, to (frames, width, rows, columns)."""
        maps = []
        for level, grid, heights, cameras in zip(
            features, grids, self.heights, self.cameras, strict=True
        ):
            voxels = sample(level.contiguous(), grid)
            size = grid.shape[1] // self.layers, grid.shape[2]
            columns = heights(voxels.reshape(len(level), -1, *size)).relu()
            maps.append(cameras(columns.reshape(len(level) // self.views, -1, *size)))
        return maps
