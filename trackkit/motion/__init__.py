"""How objects and the camera move."""
