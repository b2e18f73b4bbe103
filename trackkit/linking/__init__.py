"""Offline: whole results, improved with hindsight."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["doubts", "editing", "refining"])
