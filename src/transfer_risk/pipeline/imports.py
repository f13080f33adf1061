"""What a module imports, read from its text."""

import ast
from collections.abc import Iterator


def imports_in(node: ast.AST) -> Iterator[str]:
    """Yield every module that is imported, even inside a function, unless only for its types."""
    if isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                yield from imports_in(child)
