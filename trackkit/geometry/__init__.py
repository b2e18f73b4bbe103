"""Boxes, small matrices and warps."""
