"""Numeric functions within an error bound, as piecewise polynomials and tables."""
