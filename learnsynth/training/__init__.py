"""The pipeline from examples to a minimised design."""
