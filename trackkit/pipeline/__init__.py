"""From a source, through a detector and a tracker, to files."""
