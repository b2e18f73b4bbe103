"""What objects look like."""
