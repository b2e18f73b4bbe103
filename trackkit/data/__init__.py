"""What users pass and get: detections, one frame's tracks, and whole results."""
