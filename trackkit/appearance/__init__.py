"""Appearance: signatures, embeddings and their odds."""

from trackkit.appearance.signatures import hsv_signatures

__all__ = ["hsv_signatures"]
