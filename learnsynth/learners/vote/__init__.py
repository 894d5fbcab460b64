"""`vote`: a network of truth tables whose outputs are counted for the classes."""
