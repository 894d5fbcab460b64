"""Learners: from integer fields and labels to candidate circuits."""
