"""One identity across cameras."""
