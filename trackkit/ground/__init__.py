"""Parts that put boxes on the ground, as RLM-Tracking (Ren, Hu and Xi) does."""
