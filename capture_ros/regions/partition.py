"""Regression trees, stored as plain arrays, that sort predictions into groups of similar error."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import prange

from capture_ros.arrays import Array, kernel, threaded_kernel
from capture_ros.lanes import WIDTH, aligned, broadcast, load, store, where

LEAF = -1
_MAX_TREE_ROWS = 30_000  # evenly spaced; more would hardly move the few cuts
_LEAF_COUNTS = (12, 4, 2)  # the sizes of tree that are tried, in turn
_Tree = tuple[Array, Array, Array]  # a partition's feature, cut and children


@dataclass(frozen=True, eq=False)
class Partition:
    """A tree for each step ahead and kind of stratum. A leaf's node index is its group.

    Attributes:
        roots: (steps, kinds). Each tree's first node. Kinds may share a tree.
        feature: (nodes,). The feature that a node splits on, or LEAF.
        cut: (nodes,). The value that it splits at.
        children: (nodes, 2). The next node for a value up to the cut, and for one above it.
    """

    roots: Array
    feature: Array
    cut: Array
    children: Array

    @property
    def leaves(self) -> Array:
        """The indices of the nodes that are groups."""
        return np.flatnonzero(self.feature == LEAF)

    def groups(self, features: Array, valid: Array, first_kind: int, kind_count: int) -> Array:
        """The groups (T, `kind_count`, n) of n samples at T steps, for kinds from `first_kind` on.

        `features` are (T, F, n). Steps past the last tree's use that tree. Where `valid` (T, n)
        is false, the group is the number of nodes, which is no leaf's.
        """
        roots = np.ascontiguousarray(self.roots[:, first_kind : first_kind + kind_count])
        tree = self.feature, self.cut, self.children
        return _descend(np.ascontiguousarray(features), valid, roots, tree)


def is_valid_forest(forest: Any, feature_count: int) -> bool:
    """Whether a kernel can safely walk `forest`, which has the arrays of a `Partition`.

    There must be a tree, every child must follow its parent, and every index must be in range,
    with features below `feature_count`.
    """
    nodes = len(forest.feature)
    splits = np.flatnonzero(forest.feature != LEAF)
    children = forest.children[splits]
    return bool(
        forest.roots.size
        and ((forest.roots >= 0) & (forest.roots < nodes)).all()
        and ((forest.feature >= LEAF) & (forest.feature < feature_count)).all()
        and ((children > splits[:, None]) & (children < nodes)).all()
    )


class PartitionBuilder:
    """Grows a partition's trees one at a time."""

    def __init__(self) -> None:
        self._nodes: list[tuple[int, float, int, int]] = []

    def add_rest(self, limits: Array) -> tuple[int, int]:
        """Begin a tree with a leaf for features within `limits` (F,); return the root and leaf.

        All other features go on to the tree that is added next.
        """
        root = len(self._nodes)
        tested = np.flatnonzero(np.isfinite(limits)).tolist()
        leaf = root + len(tested)
        for node, feature in enumerate(tested, root):
            self._nodes.append((feature, limits[feature], node + 1, leaf + 1))
        self._nodes.append((LEAF, 0.0, 0, 0))
        return root, leaf

    def add_tree(self, features: Array, scores: Array, min_leaf_rows: int, alpha: float) -> int:
        """Add a tree that predicts `scores` (n,) from `features` (n, F), and return its root.

        Every leaf has `min_leaf_rows` or more, so too few rows give a tree of one leaf.

        In a corner, many scores are exactly zero. A leaf of almost nothing else would cover more
        than 1 - `alpha`, so the tree is made smaller until it has none.
        """
        root = len(self._nodes)
        leaf = (LEAF, 0.0, 0, 0)
        tree = _fit_tree(features, scores, min_leaf_rows, alpha)
        if tree is None:
            self._nodes.append(leaf)
            return root
        for feature, cut, left, right in zip(
            tree.feature, tree.threshold, tree.children_left, tree.children_right, strict=True
        ):
            self._nodes.append(leaf if left < 0 else (feature, cut, root + left, root + right))
        return root

    def build(self, roots: Array) -> Partition:
        """The partition whose trees start at `roots` (steps, kinds), as `add_tree` gave them."""
        nodes = np.array(self._nodes)
        feature = nodes[:, 0].astype(np.int64)
        children = nodes[:, 2:].astype(np.int64)
        return Partition(roots, feature, nodes[:, 1].copy(), children)


def _fit_tree(features: Array, scores: Array, min_leaf_rows: int, alpha: float) -> Any:
    """scikit-learn's arrays of the largest acceptable tree, or None if there is none."""
    if len(scores) < 2 * min_leaf_rows:
        return None
    from sklearn.tree import DecisionTreeRegressor

    min_leaf_rows = max(min_leaf_rows, len(scores) // (4 * _LEAF_COUNTS[0]))
    stride = len(scores) // _MAX_TREE_ROWS + 1
    for leaves in _LEAF_COUNTS:
        regressor = DecisionTreeRegressor(
            min_samples_leaf=-(-min_leaf_rows // stride), max_leaf_nodes=leaves, random_state=0
        )
        # The square root keeps a few outliers from claiming the splits.
        groups = regressor.fit(features[::stride], np.sqrt(scores[::stride])).apply(features)
        if (np.bincount(groups, scores > 0) >= alpha * np.bincount(groups)).all():
            return regressor.tree_
    return None


@kernel
def _descend_lanes(
    features: Array, valid: Array, roots: Array, tree: _Tree, first: int, groups: Array
) -> None:
    """Children follow their parent, so one sweep over a tree moves every sample to its leaf."""
    feature, cut, children = tree
    leaves = aligned((WIDTH,))
    for step, kind in np.ndindex(groups.shape[:2]):
        root = node = last = roots[min(step, len(roots) - 1), kind]
        nodes = broadcast(0)  # counted from the root
        while node <= last:
            if feature[node] != LEAF:
                limit = np.float32(cut[node])
                if limit > cut[node]:
                    limit = np.nextafter(limit, np.float32(-np.inf))
                left = children[node, 0]
                right = children[node, 1]
                last = max(last, left, right)
                is_above = load(features, (step, feature[node], first)) > limit
                child = where(is_above, right - root, left - root)
                nodes = where(nodes == node - root, child, nodes)
            node += 1
        store(leaves, (0,), nodes)
        for i in range(min(WIDTH, valid.shape[1] - first)):
            lane = np.uintp(first + i)
            leaf = np.int32(root) + np.int32(leaves[i])
            groups[step, kind, lane] = leaf if valid[step, lane] else np.int32(len(feature))


@threaded_kernel
def _descend(features: Array, valid: Array, roots: Array, tree: _Tree) -> Array:
    steps, _, samples = features.shape
    groups = np.empty((steps, roots.shape[1], samples), np.int32)
    for block in prange(-(-samples // WIDTH)):
        _descend_lanes(features, valid, roots, tree, int(np.int64(block)) * WIDTH, groups)
    return groups
