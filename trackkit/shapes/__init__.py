"""Parts for rotated boxes, masks, keypoints and points. Each sleeps until its shape comes."""
