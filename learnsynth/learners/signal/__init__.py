"""The signal path: terms with state, the search for them, and a decision on their values."""
