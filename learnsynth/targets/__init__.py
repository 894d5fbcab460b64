"""What a circuit is made for, and the unit that it is counted in."""
