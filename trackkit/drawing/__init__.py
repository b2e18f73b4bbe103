"""Tracks drawn on images."""

from trackkit.drawing.annotator import Annotator, colour_of
from trackkit.drawing.ground import TopDownView, draw_grid

__all__ = ["Annotator", "TopDownView", "colour_of", "draw_grid"]
