"""Examines a user's optimizer, which makes it a subject that the engine can run."""
