"""Parts that learn from the stream what other trackers leave to be tuned by hand."""
