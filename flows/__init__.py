"""Yosys and ABC scripts, and the built-in cell libraries."""
