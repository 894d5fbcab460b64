"""From the user's files to integer fields."""
