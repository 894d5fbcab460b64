"""The design as Amaranth, Verilog and C, alone or in a wrapper."""
