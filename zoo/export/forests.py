"""Forests that read the same rows, and exact rewrites of how they read them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from zoo.export.fragment import Fragment
from zoo.models.trees import Tree

FEW_COLUMNS = 0.25  # of all: picking a value out costs several times as much as copying it


@dataclass(frozen=True)
class Forests:
    """Each member is a sum of trees, with float32 thresholds."""

    members: Sequence[Sequence[Tree]]
    rows: str  # the name of their input
    width: int | None  # its columns, if known

    @property
    def trees(self) -> list[Tree]:
        return [tree for member in self.members for tree in member]

    def narrowed(self, fragment: Fragment) -> "Forests":
        """Of known width, and without the unused columns if those are most."""
        used = np.unique(np.concatenate([tree.feature[tree.is_branch] for tree in self.trees]))
        if self.width and len(used) > FEW_COLUMNS * self.width:
            return self
        members = [
            [replace(tree, feature=np.searchsorted(used, tree.feature)) for tree in member]
            for member in self.members
        ]
        rows = fragment.add("Gather", self.rows, used.astype(np.int64), axis=1)
        return Forests(members, rows, len(used))

    def mirrored(self, fragment: Fragment, *, axis: int = 1) -> "Forests":
        """With NaN always going right, so that no step has to test for it.

        A branch that sent NaN left swaps its children, and reads a negated copy of its feature.
        Where scikit-learn met no NaN it chose the larger child, so right becomes the likelier way:
        the processor learns to guess it, and ONNX Runtime stores that child next in memory.
        `axis` is that of the features.
        """
        if not any(tree.missing_goes_left[tree.is_branch].any() for tree in self.trees):
            return self
        if self.width is None:
            return self.narrowed(fragment).mirrored(fragment)
        signs = np.array([1, -1], np.float32).reshape(2, *[1] * (2 - axis))
        both = fragment.add("Mul", fragment.add("Unsqueeze", self.rows, np.array([axis])), signs)
        members = [[_mirrored(tree, self.width) for tree in member] for member in self.members]
        return Forests(members, fragment.add("Flatten", both, axis=2 - axis), 2 * self.width)


def even_groups(trees: Sequence[Tree], most: int) -> list[Sequence[Tree]]:
    count = -(-len(trees) // most)
    return [trees[i * len(trees) // count : (i + 1) * len(trees) // count] for i in range(count)]


def _mirrored(tree: Tree, width: int) -> Tree:
    swapped = tree.is_branch & tree.missing_goes_left.astype(bool)
    with np.errstate(over="ignore"):
        below = np.nextafter(-tree.threshold, np.float32(-np.inf))  # x > t means -x <= this
    # A host built with fast math reads a subnormal threshold as zero, and would misroute zeros.
    below = np.where(below < 0, np.minimum(below, -np.finfo(np.float32).tiny), below)
    below[tree.threshold == np.inf] = np.nan  # nothing exceeds it
    return replace(
        tree,
        left=np.where(swapped, tree.right, tree.left),
        right=np.where(swapped, tree.left, tree.right),
        feature=tree.feature + width * swapped,
        threshold=np.where(swapped, below, tree.threshold),
        missing_goes_left=np.zeros_like(swapped),
    )
