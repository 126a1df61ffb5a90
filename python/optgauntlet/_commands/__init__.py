"""Runs the native commands from Python, in this process or on an executor."""
