"""Which detection continues which track: costs, candidate pairs and the solver."""
