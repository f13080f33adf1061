"""Trees, for tables. They are stored as plain arrays, and need no pickle."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from transfer_risk.core.arrays import batches, spaced
from transfer_risk.core.graph import Graph
from transfer_risk.core.jobs import map_in_threads
from transfer_risk.data.units import LEAST_UNITS
from transfer_risk.methods.categories import Narrowed
from transfer_risk.outcomes.classes import Classifier

_TREES, _EXTRA_TREES = 50, 30  # more cost time, and the stack averages their noise away
_BREIMAN = 3  # a split tries one column in so many, as in a random forest
_MOST_TRIED = 100  # columns at a split
_DEPTH = 24  # since in ONNX every row walks as far as the deepest leaf lies
_STRIDE, _MOSTLY_GOING = 3, 0.7  # steps, after which the walks that have ended may be set aside
_WALKS = 50_000  # rows × trees at a time, which stay in the processor's cache
_SOME_ROWS = 512  # that show a column's spread
_NUDGE = 1e-4  # of that spread
_FLOOR = 0.005  # added to a share of votes, since a class that got none is still possible


@dataclass
class Forest(Classifier):
    """All trees' nodes in one list. A leaf is its own child, so every walk can be `depth` long.

    A row goes to `children[node, 1]` where its `columns[node]` exceeds `thresholds[node]`. The
    scores are the mean of the leaves' `values` plus `bias`, or where they are votes, its logarithm.
    If a leaf has one value for several classes, the trees serve them in turn. With `effects`, the
    trees see a row as `Narrowed` describes.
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
    plain: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    effects: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.float32))

    @property
    def has_votes(self) -> bool:
        return len(self.bias) > 1 and len(self.shape) == 2

    @property
    def width(self) -> int:
        return len(self.effects) or int(self.shape[0])

    def _narrowed(self, features: np.ndarray) -> np.ndarray:
        if not self.effects.size:
            return features
        return np.hstack([features[:, self.plain], features @ self.effects])

    def arrays(self) -> dict[str, np.ndarray]:
        return {one.name: getattr(self, one.name) for one in fields(self) if one.name != "classes"}

    @cached_property
    def _steps(self) -> tuple[np.ndarray, ...]:
        """The nodes under doubled numbers, so that adding a comparison gives the child's place."""
        is_inner = self.children[:, 0] != np.arange(len(self.children))
        doubled = (one.repeat(2) for one in (self.columns, self.thresholds, is_inner))
        return *doubled, 2 * self.children.ravel()

    def leaves(self, features: np.ndarray) -> np.ndarray:
        """Return the leaf that each row reaches in each tree, shaped (trees, rows)."""
        columns, thresholds, is_inner, children = self._steps
        nodes, cells = 2 * self.roots.repeat(len(features)), features.ravel()
        starts = np.tile(features.shape[1] * np.arange(len(features)), len(self.roots))
        ends, walks = np.empty_like(nodes), np.arange(len(nodes))
        # No place is out of bounds, and "wrap" spares the check.
        for step in range(1, 1 + self.shape[1]):
            values = cells.take(starts + columns.take(nodes, mode="wrap"), mode="wrap")
            nodes += values > thresholds.take(nodes, mode="wrap")
            nodes = children.take(nodes, mode="wrap")
            if step % _STRIDE == 0:
                going = np.flatnonzero(is_inner.take(nodes, mode="wrap"))
                if len(going) < _MOSTLY_GOING * len(nodes):
                    ends[walks] = nodes
                    nodes, starts, walks = nodes.take(going), starts.take(going), walks.take(going)
        ends[walks] = nodes
        return (ends >> 1).reshape(len(self.roots), -1)

    def scores_of(self, means: np.ndarray) -> np.ndarray:
        return (np.log(means + _FLOOR) if self.has_votes else means) + self.bias

    def logits(self, features: np.ndarray) -> np.ndarray:
        means = np.empty((len(features), len(self.bias)))
        turns = len(self.bias) // self.values.shape[1]
        for rows in batches(len(features), max(1, _WALKS // len(self.roots))):
            values = self.values.take(self.leaves(self._narrowed(features[rows])), 0)
            steps = values.reshape(-1, turns, *values.shape[1:])
            means[rows] = np.hstack(steps.mean(0, dtype=np.float64))
        return self.scores_of(means)

    def to_onnx(self, graph: Graph, features: str) -> str:
        columns, thresholds, children = map(
            graph.constant, (self.columns, self.thresholds, self.children.ravel())
        )
        if self.effects.size:
            plain = graph("Gather", features, self.plain, axis=1)
            features = graph("Concat", plain, graph("MatMul", features, self.effects), axis=1)
        rows = graph("Concat", graph("Shape", features, end=1), [1], axis=0)
        nodes = graph("Expand", self.roots[None], rows)
        for _ in range(self.shape[1]):
            cells = graph("GatherElements", features, graph("Gather", columns, nodes), axis=1)
            side = graph("Where", graph("Greater", cells, graph("Gather", thresholds, nodes)), 1, 0)
            nodes = graph("Gather", children, graph("Add", graph("Mul", nodes, 2), side))
        steps = len(self.roots) * self.values.shape[1] // len(self.bias)
        values = graph("Reshape", graph("Gather", self.values, nodes), [-1, steps, len(self.bias)])
        means = graph("ReduceMean", values, [1], keepdims=0)
        if self.has_votes:
            means = graph("Log", graph("Add", means, _FLOOR))
        return graph("Add", means, self.bias)


class Tree(NamedTuple):
    """A row of each array for each node. A leaf has the children -1."""

    children: np.ndarray
    columns: np.ndarray
    thresholds: np.ndarray
    values: np.ndarray
    depth: int


def tree_of(fitted: Any) -> Tree:
    """Return a tree of scikit-learn."""
    tree = fitted.tree_
    children = np.c_[tree.children_left, tree.children_right]
    return Tree(children, tree.feature, tree.threshold, tree.value[:, :, 0], tree.max_depth)


def flatten(trees: list[Tree], rows: Narrowed, classes: tuple[str, ...]) -> Forest:
    """The column after the rows' own marks the target, and is taken as set."""
    width, sizes = rows.points.shape[1], [len(tree.columns) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    children = np.vstack([tree.children for tree in trees])
    starts = np.repeat(roots, sizes)[:, None]
    children = np.where(children < 0, np.arange(len(children))[:, None], children + starts)
    columns = np.concatenate([tree.columns for tree in trees]).astype(np.int64)
    thresholds = np.concatenate([tree.thresholds for tree in trees]).astype(np.float32)
    thresholds[columns == width] = -np.inf
    columns[(columns < 0) | (columns == width)] = 0
    # A value can lie right on a threshold, where another runtime's rounding would move it.
    thresholds += _NUDGE * spaced(rows.points, _SOME_ROWS).std(0)[columns]
    values = np.vstack([tree.values for tree in trees], dtype=np.float32)
    shape = np.array([width, max(tree.depth for tree in trees)])
    nodes = roots, columns, thresholds, children, values
    return Forest(classes, *nodes, np.zeros(len(classes) or 1), shape, rows.plain, rows.effects)


def _options(worth: np.ndarray, columns: int) -> dict[str, Any]:
    """A leaf holds rows that are worth over two independent ones. A split tries some `columns`."""
    leaf = min((LEAST_UNITS - 1 / 2) / worth.sum(), 1 / 2)
    least = {"min_samples_leaf": LEAST_UNITS, "min_weight_fraction_leaf": leaf}
    return least | {"max_features": int(np.clip(columns, 1, _MOST_TRIED)), "max_depth": _DEPTH}


def grow_forest(
    rows: Narrowed,
    is_target: np.ndarray,
    truths: np.ndarray,
    worth: np.ndarray,
    classes: tuple[str, ...],
) -> Forest:
    """Return extremely randomised trees. A last column marks the target's rows."""
    from sklearn.tree import ExtraTreeRegressor  # takes a second to load

    # A tree reads one column at a time.
    marked = np.asfortranarray(np.c_[rows.points, is_target], np.float32)
    truths = np.ascontiguousarray(truths, np.float64)

    def grow(number: int) -> Tree:
        # On one-hot classes, the squared error is the Gini impurity.
        tree = ExtraTreeRegressor(
            random_state=number, **_options(worth, marked.shape[1] // _BREIMAN)
        )
        return tree_of(tree.fit(marked, truths, worth, check_input=False))

    return flatten(list(map_in_threads(grow, range(_EXTRA_TREES))), rows, classes)


def bagged_forest(
    rows: Narrowed, values: np.ndarray, units: np.ndarray, worth: np.ndarray
) -> tuple[Forest, np.ndarray]:
    """Return a random forest, and each row's number from the trees that did not see its unit."""
    from sklearn.tree import DecisionTreeRegressor

    _, first, places = np.unique(units, return_index=True, return_inverse=True)
    draws = np.random.default_rng(0).poisson(size=(_TREES, len(units)))[:, first[places]]
    draws[draws.sum(1) == 0] = 1
    level = values.mean()  # float32 keeps more digits of what is left
    features = rows.points

    def grow(number: int) -> Tree:
        tree = DecisionTreeRegressor(
            random_state=number, **_options(worth, features.shape[1] // _BREIMAN)
        )
        return tree_of(tree.fit(features, values - level, draws[number] * worth))

    forest = flatten(list(map_in_threads(grow, range(_TREES))), rows, ())
    forest.bias += level
    unseen = (draws.T == 0) / np.maximum((draws == 0).sum(0), 1)[:, None]
    return forest, level + np.sum(unseen * forest.values[forest.leaves(features).T, 0], 1)
