"""Verilog text that is filled in for a design."""
