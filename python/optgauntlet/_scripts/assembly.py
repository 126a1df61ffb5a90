"""Puts a script's own code, the helpers that it uses and the user's code into one namespace."""

import ast
import re
from collections.abc import Collection, Mapping

from .copies import used_by
from .source import Source


def assembled(
    code: str, helpers: Mapping[str, str], source: Source, verbatim: Mapping[str, str]
) -> str:
    """`helpers` are imports and functions by name. `verbatim` replaces names in `code` at last."""
    used = used_by(code, helpers)
    imports = {text for text in used if text.startswith(("import ", "from "))}
    code = "\n\n\n".join([*(text.strip() for text in used if text not in imports), code])
    code = _clear_of(source, code)
    code = re.sub(r"\w+", lambda word: verbatim.get(word[0], word[0]), code)
    sections = [_import_lines(imports | source.imports), source.preamble(), code]
    return "\n\n\n".join(filter(None, sections))


def _import_lines(imports: Collection[str]) -> str:
    return "\n".join(
        sorted(imports, key=lambda line: ("__future__" not in line, line[0] != "i", line))
    )


def _clear_of(source: Source, code: str) -> str:
    """Lengthens those of the names that `code` binds which the user's code has taken."""
    imported = (line.rpartition(" ")[2].partition(".")[0] for line in source.imports)
    taken, tree = {*source.definitions, *imported}, ast.parse(code)
    # Methods and fields are reached as attributes, so they keep their names.
    members: set[ast.AST] = set()
    places, bound = [], set()
    for node in ast.walk(tree):
        match node:
            case ast.Assign(targets) if node in members:
                members.update(targets)
            case ast.AnnAssign(target) if node in members:
                members.add(target)
            case ast.Tuple(elements) if node in members:
                members.update(elements)
            case _ if node in members:
                pass
            case ast.Name(name, context):
                places.append((node.lineno, node.col_offset, name))
                bound |= {name} if isinstance(context, ast.Store) else set()
            case ast.arg(name) | ast.FunctionDef(name):
                keyword = len("def ") * isinstance(node, ast.FunctionDef)
                places.append((node.lineno, node.col_offset + keyword, name))
                bound.add(name)
            case ast.ClassDef(name, body=body):
                places.append((node.lineno, node.col_offset + len("class "), name))
                bound.add(name)
                members.update(body)
    # Columns count bytes.
    lines = [bytearray(line.encode()) for line in code.split("\n")]
    for line, column, name in sorted(places, reverse=True):
        if name in bound:
            lines[line - 1][column : column + len(name)] = unused(name, taken).encode()
    return b"\n".join(lines).decode()


def unused(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name
