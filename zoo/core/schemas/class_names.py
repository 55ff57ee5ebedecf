"""The names under which configs store classes, in `_target_`.

A class is stored under the import path that it had when it was first released. Users' own configs,
run directories and model files hold that name, so a class that moves gets an entry here.
"""

_IMPORT_PATHS = {
    "zoo.clusters.Address": "zoo.parallel.clusters.Address",
    "zoo.clusters.Cluster": "zoo.parallel.clusters.Cluster",
    "zoo.clusters.Local": "zoo.parallel.clusters.Local",
    "zoo.clusters.Slurm": "zoo.parallel.clusters.Slurm",
}
_STORED_NAMES = {path: name for name, path in _IMPORT_PATHS.items()}


def get_import_path(target: str) -> str:
    """Return the current import path of `target`, a stored name or an import path."""
    return _IMPORT_PATHS.get(target, target)


def get_stored_name(target: str) -> str:
    """Return the stored name of `target`, a stored name or an import path."""
    return _STORED_NAMES.get(target, target)
