"""A network's size and variant, and how it is trained."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from trackkit.core.part import Part

Count = Annotated[int, Field(ge=1, le=4096)]
Layers = Annotated[int, Field(ge=1, le=32)]


class Settings(Part):
    """The defaults are the paper's."""

    # The network.
    pixels: Annotated[int, Field(ge=1024, le=10**7)] = 1280 * 720  # that each view is resized to
    cell: PositiveFloat = 0.1  # metres
    max_cells: Annotated[int, Field(ge=64, le=10**6)] = 60_000  # a larger floor gets larger cells
    heights: Layers = 4
    width: Count = 64
    heads: Count = 8
    points: Layers = 4
    feed_forward: Count = 512
    encoder_layers: Layers = 6
    decoder_layers: Layers = 6
    interaction_layers: Layers = 4

    # The paper's variants.
    view_branch: bool = True
    interaction: Literal["cross", "self", "none"] = "cross"
    head: Literal["heatmap", "coordinates"] = "heatmap"
    queries: Count = 100  # of the coordinate head: the most people it can find
    two_frames: bool = False  # fuse the last frame's features, and follow with a Kalman filter

    # Training.
    epochs: Annotated[int, Field(ge=1, le=10_000)] = 50
    clip: Annotated[int, Field(ge=2, le=16)] = 2  # frames in each training step
    learning_rate: PositiveFloat = 1e-3
    backbone_rate: PositiveFloat = 1e-4
    frozen_stages: Annotated[int, Field(ge=0, le=3)] = 0
    pretrained: bool = True
    augment: bool = True
    sigma: PositiveFloat = 2.0  # of a person's peak, in cells
    seed: NonNegativeInt = 0

    # Tracking.
    match_score: Annotated[float, Field(gt=0, lt=1)] = 0.5
    birth_score: Annotated[float, Field(gt=0, lt=1)] = 0.6

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.width % self.heads or self.width % 8:
            raise ValueError("the width must be a multiple of 8 and of the number of heads")
        return self

    @property
    def interacts(self) -> bool:
        return self.view_branch and self.interaction != "none"


PRESETS = {
    "paper": Settings(),
    "small": Settings(
        pixels=288 * 224,
        cell=0.15,
        max_cells=8000,
        width=32,
        heads=4,
        feed_forward=64,
        encoder_layers=1,
        decoder_layers=2,
        interaction_layers=1,
        interaction="none",
        epochs=12,
        clip=3,
        learning_rate=2e-3,
        backbone_rate=2e-4,
        frozen_stages=1,
        sigma=1.5,
        match_score=0.2,
        birth_score=0.35,
    ),
}
