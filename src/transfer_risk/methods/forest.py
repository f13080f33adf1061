"""Trees, for tables. They are stored as plain arrays, and need no pickle."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np

from transfer_risk.core.arrays import batches, spaced
from transfer_risk.core.graph import Graph
from transfer_risk.core.jobs import map_in_threads
from transfer_risk.data.units import LEAST_UNITS
from transfer_risk.outcomes.classes import Classifier

_ABSENT = -20.0  # the score of a class that no row had
_TREES, _EXTRA_TREES = 50, 30  # more cost time, and the stack averages their noise away
_BREIMAN = 3  # a split tries one column in so many, as in a random forest
_MOST_TRIED = 100  # columns at a split, so that wide categories do not slow it
_DEPTH = 24  # since every row walks as far as the deepest leaf lies
_SOME_ROWS = 512  # that are walked at a time, and that show a column's spread
_NUDGE = 1e-4  # of that spread
_FLOOR = 0.005  # added to a share of votes, since a class that got none is still possible


@dataclass
class Forest(Classifier):
    """All trees' nodes in one list. A leaf is its own child, so every walk can be `depth` long.

    A row goes to `children[node, 1]` where its `columns[node]` exceeds `thresholds[node]`. The
    scores are the mean of the leaves' `values` plus `bias`, or where they are votes, its logarithm.
    """

    kind: ClassVar[str] = "forest"
    classes: tuple[str, ...]
    roots: np.ndarray
    columns: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    values: np.ndarray
    bias: np.ndarray
    shape: np.ndarray  # the width, the depth and, if the trees are boosted, a third number

    @property
    def has_votes(self) -> bool:
        return len(self.bias) > 1 and len(self.shape) == 2

    @property
    def width(self) -> int:
        return int(self.shape[0])

    def leaves(self, features: np.ndarray) -> np.ndarray:
        """Return the leaf that each row reaches in each tree."""
        nodes = np.tile(self.roots, (len(features), 1))
        starts = features.shape[1] * np.arange(len(features))[:, None]
        cells, children = features.ravel(), self.children.ravel()
        for _ in range(self.shape[1]):
            is_above = cells.take(starts + self.columns.take(nodes)) > self.thresholds.take(nodes)
            nodes = children.take(2 * nodes + is_above)
        return nodes

    def scores_of(self, means: np.ndarray) -> np.ndarray:
        return (np.log(means + _FLOOR) if self.has_votes else means) + self.bias

    def logits(self, features: np.ndarray) -> np.ndarray:
        parts = (self.leaves(features[rows]) for rows in batches(len(features), _SOME_ROWS))
        means = [self.values[leaves].mean(1, dtype=np.float64) for leaves in parts]
        return self.scores_of(np.concatenate([np.empty((0, len(self.bias))), *means]))

    def to_onnx(self, graph: Graph, features: str) -> str:
        columns, thresholds, children = map(
            graph.constant, (self.columns, self.thresholds, self.children.ravel())
        )
        rows = graph("Concat", graph("Shape", features, end=1), [1], axis=0)
        nodes = graph("Expand", self.roots[None], rows)
        for _ in range(self.shape[1]):
            cells = graph("GatherElements", features, graph("Gather", columns, nodes), axis=1)
            side = graph("Where", graph("Greater", cells, graph("Gather", thresholds, nodes)), 1, 0)
            nodes = graph("Gather", children, graph("Add", graph("Mul", nodes, 2), side))
        means = graph("ReduceMean", graph("Gather", self.values, nodes), [1], keepdims=0)
        if self.has_votes:
            means = graph("Log", graph("Add", means, _FLOOR))
        return graph("Add", means, self.bias)


def _flatten(trees: list[Any], features: np.ndarray, classes: tuple[str, ...]) -> Forest:
    """The column after the features marks the target, and is taken as set."""
    width = features.shape[1]
    roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
    children = np.vstack([np.c_[tree.children_left, tree.children_right] for tree in trees])
    starts = np.repeat(roots, [tree.node_count for tree in trees])[:, None]
    children = np.where(children < 0, np.arange(len(children))[:, None], children + starts)
    columns = np.concatenate([tree.feature for tree in trees]).astype(np.int64)
    thresholds = np.concatenate([tree.threshold for tree in trees]).astype(np.float32)
    thresholds[columns == width] = -np.inf
    columns[(columns < 0) | (columns == width)] = 0
    # A value can lie right on a threshold, where another runtime's rounding would move it.
    thresholds += _NUDGE * spaced(features, _SOME_ROWS).std(0)[columns]
    values = np.vstack([tree.value[:, :, 0] for tree in trees], dtype=np.float32)
    shape = np.array([width, max(tree.max_depth for tree in trees)])
    bias = np.zeros(values.shape[1])
    return Forest(classes, roots, columns, thresholds, children, values, bias, shape)


def _options(worth: np.ndarray, columns: int) -> dict[str, Any]:
    """A leaf holds rows that are worth over two independent ones. A split tries some `columns`."""
    leaf = min((LEAST_UNITS - 1 / 2) / worth.sum(), 1 / 2)
    least = {"min_samples_leaf": LEAST_UNITS, "min_weight_fraction_leaf": leaf}
    return least | {"max_features": int(np.clip(columns, 1, _MOST_TRIED)), "max_depth": _DEPTH}


def grow_forest(
    marked: np.ndarray, truths: np.ndarray, worth: np.ndarray, classes: tuple[str, ...]
) -> Forest:
    """Return extremely randomised trees. The last column of `marked` marks the target."""
    from sklearn.tree import ExtraTreeRegressor  # takes a second to load

    by_column = np.asfortranarray(marked)  # a tree reads one column at a time

    def grow(number: int) -> Any:
        # On one-hot classes, the squared error is the Gini impurity.
        tree = ExtraTreeRegressor(
            random_state=number, **_options(worth, marked.shape[1] // _BREIMAN)
        )
        return tree.fit(by_column, truths, worth).tree_

    return _flatten(list(map_in_threads(grow, range(_EXTRA_TREES))), marked[:, :-1], classes)


def bagged_forest(
    features: np.ndarray, values: np.ndarray, units: np.ndarray, worth: np.ndarray
) -> tuple[Forest, np.ndarray]:
    """Return a random forest, and each row's number from the trees that did not see its unit."""
    from sklearn.tree import DecisionTreeRegressor

    _, first, places = np.unique(units, return_index=True, return_inverse=True)
    draws = np.random.default_rng(0).poisson(size=(_TREES, len(units)))[:, first[places]]
    draws[draws.sum(1) == 0] = 1
    level = values.mean()  # float32 keeps more digits of what is left

    def grow(number: int) -> Any:
        tree = DecisionTreeRegressor(
            random_state=number, **_options(worth, features.shape[1] // _BREIMAN)
        )
        return tree.fit(features, values - level, draws[number] * worth).tree_

    forest = _flatten(list(map_in_threads(grow, range(_TREES))), features, ())
    forest.bias += level
    unseen = (draws.T == 0) / np.maximum((draws == 0).sum(0), 1)[:, None]
    return forest, level + np.sum(unseen * forest.values[forest.leaves(features), 0], 1)


def boosted_forest(fitted: Any, features: np.ndarray, classes: tuple[str, ...]) -> Forest:
    """Return scikit-learn's boosted trees, which may have been fitted on some of the classes."""
    present = fitted.classes_ if classes else np.zeros(1, int)
    outputs = present[-len(fitted._predictors[0]) :]  # two classes share one score
    trees = [
        SimpleNamespace(
            node_count=len(nodes := tree.nodes),
            children_left=np.where(nodes["is_leaf"], -1, nodes["left"].astype(int)),
            children_right=np.where(nodes["is_leaf"], -1, nodes["right"].astype(int)),
            feature=nodes["feature_idx"],
            threshold=nodes["num_threshold"],
            value=np.outer(nodes["value"], np.arange(len(classes) or 1) == output)[:, :, None],
            max_depth=nodes["depth"].max(),
        )
        for step in fitted._predictors
        for tree, output in zip(step, outputs, strict=True)
    ]
    forest = _flatten(trees, features, classes)
    forest.values *= len(trees)
    forest.shape = np.r_[forest.shape, 1].astype(np.int64)
    forest.bias[:] = _ABSENT
    forest.bias[present] = 0
    forest.bias[outputs] = fitted._baseline_prediction[0]
    return forest
