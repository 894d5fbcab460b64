"""Synthesis and sizing."""
