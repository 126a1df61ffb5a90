"""Supervised processes that run an optimizer's code, for the engine's threads and for `check`."""
