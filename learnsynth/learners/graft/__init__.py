"""The `graft` learner: local search on a circuit for the shortest description of the rows."""
