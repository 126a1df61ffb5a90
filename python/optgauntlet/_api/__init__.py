"""The public functions, their keywords and their results."""
