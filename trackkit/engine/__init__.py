"""The frame loop, and what it needs around the parts: intake, lifecycle, results, storage."""
