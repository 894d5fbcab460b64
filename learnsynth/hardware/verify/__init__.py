"""Proofs, simulations and boards that check the hardware against the model."""
