"""Outside programs, each run in a child process."""
