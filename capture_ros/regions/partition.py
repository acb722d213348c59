"""Regression trees, stored as plain arrays, that sort predictions into groups of like error."""

from dataclasses import dataclass

import numpy as np
from numba import prange

from capture_ros.arrays import Array, threaded_kernel

LEAF = -1
_LEAVES = (12, 4, 2)


@dataclass(frozen=True, eq=False)
class Partition:
    """One tree for each step ahead and kind of stratum, starting at the node `roots[h, kind]`.

    Node i goes to `children[i, 1]` where feature `feature[i]` exceeds `cut[i]`, and otherwise to
    `children[i, 0]`. A leaf has feature LEAF, and its own index is its group.
    """

    roots: Array
    feature: Array
    cut: Array
    children: Array

    @property
    def leaves(self) -> Array:
        """The nodes that are groups."""
        return np.flatnonzero(self.feature == LEAF)

    def groups(self, features: Array, known: Array, first: int, count: int) -> Array:
        """The groups (T, count, n) of `features` (T, F, n), for so many kinds from the `first`.

        Those that are not `known` (T, n) get the number after the last node's.
        """
        return _descend(
            features, known, self.roots, first, count, self.feature, self.cut, self.children
        )


class PartitionBuilder:
    """Grows trees one at a time."""

    def __init__(self) -> None:
        self._nodes: list[tuple[int, float, int, int]] = []

    def add_leaf(self) -> int:
        """Add a tree of one group, and return its root."""
        self._nodes.append((LEAF, 0.0, 0, 0))
        return len(self._nodes) - 1

    def add_tree(self, features: Array, scores: Array, least: int, alpha: float) -> int:
        """Add a tree fitted to `features` (n, F), with `least` rows or more in every leaf.

        In a corner, many scores are exactly zero. A leaf of almost nothing else would cover more
        than 1 - alpha, so the tree is made smaller until it has none.
        """
        if len(scores) < 2 * least:
            return self.add_leaf()
        from sklearn.tree import DecisionTreeRegressor

        least = max(least, len(scores) // (4 * _LEAVES[0]))
        for leaves in _LEAVES:
            regressor = DecisionTreeRegressor(
                min_samples_leaf=least, max_leaf_nodes=leaves, random_state=0
            )
            # The root keeps a few wild misses from claiming the splits.
            groups = regressor.fit(features, np.sqrt(scores)).apply(features)
            if (np.bincount(groups, scores > 0) >= alpha * np.bincount(groups)).all():
                break
        else:
            return self.add_leaf()
        tree, root = regressor.tree_, len(self._nodes)
        for feature, cut, left, right in zip(
            tree.feature, tree.threshold, tree.children_left, tree.children_right, strict=True
        ):
            if left < 0:
                self.add_leaf()
            else:
                self._nodes.append((feature, cut, root + left, root + right))
        return root

    def build(self, roots: Array) -> Partition:
        """The partition whose trees start at `roots` (H, kinds)."""
        nodes = np.array(self._nodes)
        feature, children = nodes[:, 0].astype(np.int64), nodes[:, 2:].astype(np.int64)
        return Partition(roots, feature, nodes[:, 1].copy(), children)


@threaded_kernel
def _descend(
    features: Array,
    known: Array,
    roots: Array,
    first: int,
    count: int,
    feature: Array,
    cut: Array,
    children: Array,
) -> Array:
    steps, _, samples = features.shape
    groups = np.empty((steps, count, samples), np.int32)
    for index in prange(steps * count):
        step, kind = divmod(int(np.int64(index)), count)
        root, nodes = roots[min(step, len(roots) - 1), first + kind], groups[step, kind]
        for i in range(samples):
            nodes[i] = root if known[step, i] else len(feature)
        # Children follow their parent, so one sweep over the tree moves every sample to its
        # leaf. Unlike a walk for each sample, this vectorises.
        node = last = root
        while node <= last:
            if feature[node] != LEAF:
                values, limit = features[step, feature[node]], np.float32(cut[node])
                if limit > cut[node]:
                    limit = np.nextafter(limit, np.float32(-np.inf))
                left, right = np.int32(children[node, 0]), np.int32(children[node, 1])
                last = max(last, left, right)
                for i in range(samples):
                    child = right if values[i] > limit else left
                    nodes[i] = child if nodes[i] == np.int32(node) else nodes[i]
            node += 1
    return groups
