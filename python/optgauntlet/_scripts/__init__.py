"""Exports a counterexample as a standalone script."""
