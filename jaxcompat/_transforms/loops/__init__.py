"""Loops that carry the States which their bodies write."""
