"""From a netlist to a smaller netlist."""
