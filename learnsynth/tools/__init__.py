"""Outside programs, each in a child process."""
