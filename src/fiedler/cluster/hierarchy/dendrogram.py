"""A forest of binary merges, and the ways to cut it."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Dendrogram:
    """Clusters 0 to leaf_count - 1 are the leaves. Merge t joins the two `children[t]` into cluster leaf_count + t."""

    leaf_count: int
    children: np.ndarray

    def accumulate(self, leaf_values: np.ndarray) -> np.ndarray:
        """The sum of the leaves' values in every cluster."""
        sums = leaf_values.tolist()
        for first, second in self.children.tolist():
            sums.append(sums[first] + sums[second])
        return np.array(sums)

    def label_leaves(self, is_merged: np.ndarray) -> np.ndarray:
        """A label for each leaf, shared by all leaves below a merge for which `is_merged` holds."""
        parents = np.arange(self.leaf_count + len(self.children))
        is_inside = np.append(np.zeros(self.leaf_count, bool), is_merged).tolist()
        for cluster, children in reversed(list(enumerate(self.children.tolist(), self.leaf_count))):
            if is_inside[cluster]:
                for child in children:
                    is_inside[child] = True
                    parents[child] = parents[cluster]
        return np.unique(parents[: self.leaf_count], return_inverse=True)[1]

    def cut(self, cluster_count: int) -> np.ndarray:
        """The leaves' labels after the first merges, which leave that many clusters unless there are more trees."""
        return self.label_leaves(np.arange(len(self.children)) < self.leaf_count - cluster_count)
