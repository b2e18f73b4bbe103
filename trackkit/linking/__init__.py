"""Offline: whole results, improved with hindsight."""
