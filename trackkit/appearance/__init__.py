"""What objects look like."""

from trackkit.appearance.signatures import hsv_signatures

__all__ = ["hsv_signatures"]
