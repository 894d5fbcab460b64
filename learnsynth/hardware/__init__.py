"""A finished design, and all that takes it to verified hardware."""
