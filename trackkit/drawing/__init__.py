"""Tracks drawn on images."""

from trackkit.drawing.annotator import Annotator, colour_of

__all__ = ["Annotator", "colour_of"]
