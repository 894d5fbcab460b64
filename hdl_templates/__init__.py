"""Verilog, C and constraints that are filled in for a design."""
