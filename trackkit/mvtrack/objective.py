"""The training loss: the paper's equations 8 to 10."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from trackkit.mvtrack.examples import Example
from trackkit.mvtrack.heads import bumps, focal_loss
from trackkit.mvtrack.network import Network

GROUND_WEIGHT, VIEW_SIGMA = 10.0, 2.0
OFFSET_UNIT = 0.1  # metres; the paper measures offsets in cells of this size


class Objective(nn.Module):
    """The network, with the two learned uncertainties that weigh its losses."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network, self.uncertainty = network, nn.Parameter(torch.zeros(2))

    def forward(self, example: Example) -> dict[str, Tensor]:
        network, zoom, shift = self.network, example.zoom, example.shift
        images = _moved(example.images.float(), zoom, shift) * example.gain
        grids = [example.moved(grid) for grid in network.grids]
        encoded = network.encode(images, grids=grids)
        ground = network.head.loss(network.head(encoded.ground), example.places)

        view = ground.new_zeros(())
        if network.view_head is not None:
            logits = network.view_head(encoded.views.flatten(0, 1))
            bodies = [each for frame in example.bodies for each in example.moved(frame)]
            view = focal_loss(
                logits, torch.stack([bumps(b, logits.shape[1:], VIEW_SIGMA) for b in bodies])
            )

        errors = [ground.new_zeros(0)]
        for k, move in enumerate(example.moves):
            if len(move.places):
                before, bodies_then = encoded.frame(k).detached(), example.moved(move.bodies)
                offsets = network.offsets(
                    before, encoded.frame(k + 1), move.places, bodies_then, move.dt
                )
                errors.append((offsets - move.offsets).abs().sum(-1) / OFFSET_UNIT)
        track = torch.cat(errors).sum() / max(sum(map(len, errors)), 1)

        weights = (-self.uncertainty).exp()
        total = (
            GROUND_WEIGHT * weights[0] * ground + weights[1] * track + view + self.uncertainty.sum()
        )
        return {"total": total, "ground": ground, "view": view, "offset": track}


def _moved(images: Tensor, zoom: Tensor, shift: Tensor) -> Tensor:
    """Each view with what was at p now at zoom p + shift, in coordinates from 0 to 1."""
    inverse = torch.cat(
        [torch.diag_embed(1 / zoom), ((1 - 2 * shift) / zoom - 1)[..., None]], dim=-1
    )
    flat = images.flatten(0, 1)
    with torch.autocast(images.device.type, enabled=False):
        grid = functional.affine_grid(
            inverse.repeat(len(images), 1, 1), list(flat.shape), align_corners=False
        )
        return functional.grid_sample(flat, grid, align_corners=False).view(images.shape)
