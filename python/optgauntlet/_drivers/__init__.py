"""One driver for each framework, which uses an optimizer as a training loop does.

Exported scripts hold copies of this code, so it imports nothing from the rest of the package.
"""
