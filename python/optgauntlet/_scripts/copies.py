"""Copies this package's own helpers into a script, so that both drive an optimizer alike."""

import ast
import inspect
from collections.abc import Callable


def copy_of(function: Callable[..., object]) -> str:
    """Its text without annotations, which would need imports."""
    tree = ast.parse(inspect.getsource(function))
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef):
            node.returns = None
    return ast.unparse(tree)
