"""`vote`: a network of LUTs whose outputs are counted for the classes."""
