"""File name endings, in lower case."""

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
H264_SUFFIXES = (".mp4", ".mov", ".mkv", ".avi")
VIDEO_SUFFIXES = (*H264_SUFFIXES, ".webm", ".m4v", ".mpg", ".mpeg", ".ts", ".wmv", ".flv")
