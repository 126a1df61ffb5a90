"""Carries out the scenarios of `check` on Python's optimizers, in other processes."""
