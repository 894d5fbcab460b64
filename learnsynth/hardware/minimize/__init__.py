"""From a netlist to a smaller one."""
