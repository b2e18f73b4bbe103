"""Parts for rotated boxes, masks, keypoints and points. A tracker adds them when first needed."""
