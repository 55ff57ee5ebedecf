"""Hashing the code that a job imports, so that an edit invalidates its cached result."""

import ast
import functools
import hashlib
import importlib.util
from importlib import metadata
from pathlib import Path

# Libraries whose version can change a result, if installed. climt's is pinned in our code.
_LIBRARIES = ("numpy", "scikit-learn", "musica")


@functools.cache
def compute_code_version(modules: tuple[str, ...]) -> str:
    """Return a SHA-256 digest of `modules`, their transitive zoo imports and library versions.

    `modules` are dotted names. Their syntax trees are hashed, so comments have no effect.
    """
    syntax_trees: dict[str, str] = {}
    pending_modules = list(modules)
    while pending_modules:
        name = pending_modules.pop()
        if name in syntax_trees:
            continue
        spec = importlib.util.find_spec(name)
        if spec is None or spec.origin is None:
            continue
        tree = ast.parse(Path(spec.origin).read_bytes())
        syntax_trees[name] = ast.dump(tree)
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("zoo."):
                pending_modules.append(str(node.module))
                imported_spec = importlib.util.find_spec(str(node.module))
                if imported_spec and imported_spec.submodule_search_locations:
                    pending_modules.extend(f"{node.module}.{alias.name}" for alias in node.names)
    versions = [
        distribution.version
        for name in _LIBRARIES
        for distribution in metadata.distributions(name=name)
    ]
    return hashlib.sha256(repr((sorted(syntax_trees.items()), versions)).encode()).hexdigest()
