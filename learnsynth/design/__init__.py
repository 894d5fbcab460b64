"""The frozen circuit with its encoding."""
