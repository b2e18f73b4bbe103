"""Fitting recipes to labelled sequences."""
