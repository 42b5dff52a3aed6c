"""State, and the per-thread frames that hold its traced values."""
