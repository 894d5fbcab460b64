"""The search for sums of fields that are worth their adders."""
