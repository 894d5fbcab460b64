"""Errors, limits, progress, cancellation and seeds."""
