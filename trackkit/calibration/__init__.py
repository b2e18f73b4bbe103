"""Fitting cameras to points, boards and people."""
