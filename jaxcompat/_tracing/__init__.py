"""From stateful Python to pure programs, and the caches that keep them."""
