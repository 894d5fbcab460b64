"""The netlist, and how it is built, simulated and stored."""
