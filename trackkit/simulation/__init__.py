"""Seeded, made-up scenes and detectors, with their ground truth."""

from trackkit.simulation.scenes import Scene, simulate

__all__ = ["Scene", "simulate"]
