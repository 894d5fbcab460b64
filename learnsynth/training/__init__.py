"""The road from examples to a frozen design."""
