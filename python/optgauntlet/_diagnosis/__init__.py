"""Trains the arms of `diagnose` on a user's live objects. The native module plans them."""
