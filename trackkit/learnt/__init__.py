"""The parts of the default tracker that are small networks, and what they read."""
