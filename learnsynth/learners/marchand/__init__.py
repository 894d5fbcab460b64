"""Marchand, Golea and Ruján's network of threshold units, each slicing off rows of one class."""
