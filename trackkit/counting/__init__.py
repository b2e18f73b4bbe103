"""Line crossings, zone occupancy and dwell time, from tracks."""

from trackkit.counting.counter import Counter, Event
from trackkit.counting.shapes import Line, Zone

__all__ = ["Counter", "Event", "Line", "Zone"]
