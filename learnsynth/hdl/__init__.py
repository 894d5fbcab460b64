"""From a design to Amaranth and Verilog."""
