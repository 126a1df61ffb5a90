"""Turns slices of a real model's loss into unit tests."""
