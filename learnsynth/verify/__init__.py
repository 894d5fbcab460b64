"""Proofs and simulation against the model."""
