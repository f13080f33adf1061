"""Fit LightGBM's trees, and keep them as a Forest, which predicts without it."""

from typing import Any

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.data.units import LEAST_UNITS
from transfer_risk.methods.categories import Narrowed
from transfer_risk.methods.forest import Forest, Tree, flatten

_ALWAYS = {
    "verbosity": -1,
    "deterministic": True,
    "force_col_wise": True,
    "use_missing": False,
    "min_data_in_bin": 1,
}
_FEW_CELLS = 500_000  # under which threads would wait on each other more than they work


def _lightgbm() -> Any:
    try:
        import lightgbm  # takes a second to load
    except OSError as error:
        raise InputError(
            f"LightGBM cannot be loaded ({error}). Install OpenMP, which is libgomp1 on Debian "
            "and Ubuntu, libgomp on Fedora and libomp in Homebrew."
        ) from None
    return lightgbm


def _rows_in(node: dict[str, Any]) -> int:
    return node.get("internal_count", node.get("leaf_count", 0))


def _tree(root: dict[str, Any]) -> Tree:
    """LightGBM only estimates the rows in a leaf, so a split that left too few is undone."""
    nodes, depths, facts = [root], [0], []
    for node, depth in zip(nodes, depths, strict=True):  # both grow as they are walked
        sides = [node[side] for side in ("left_child", "right_child") if side in node]
        if sides and min(map(_rows_in, sides)) >= LEAST_UNITS:
            facts.append((len(nodes), len(nodes) + 1, node["split_feature"], node["threshold"], 0))
            nodes += sides
            depths += [depth + 1] * 2
        else:
            facts.append((-1, -1, -1, 0, node["internal_value" if sides else "leaf_value"]))
    table = np.array(facts, float)
    children, columns = table[:, :2].astype(int), table[:, 2].astype(int)
    return Tree(children, columns, table[:, 3], table[:, 4:], depths[-1])


def boosted_forest(fitted: Any, rows: Narrowed, classes: tuple[str, ...]) -> Forest:
    """Return a LightGBM model's trees. Past two classes, each step has a tree for each class."""
    trees = [_tree(one["tree_structure"]) for one in fitted.dump_model()["tree_info"]]
    forest = flatten(trees, rows, classes)
    forest.values *= fitted.current_iteration()
    if len(classes) == 2:  # they share one score
        forest.values = np.c_[0 * forest.values, forest.values]
    forest.shape = np.r_[forest.shape, 1].astype(np.int64)
    return forest


def boost(
    rows: Narrowed,
    is_target: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray | None,
    classes: tuple[str, ...],
    options: dict[str, Any],
) -> Forest:
    """`options` are LightGBM's. A last column marks the target's rows."""
    lightgbm, marked = _lightgbm(), np.c_[rows.points, is_target].astype(np.float32, copy=False)
    options = _ALWAYS | options | ({"num_threads": 1} if marked.size < _FEW_CELLS else {})
    level = 0.0 if classes else float(targets.mean())  # float32 keeps more digits of what is left
    if len(classes) > 2:
        options |= {"objective": "multiclass", "num_class": len(classes)}
    else:
        options |= {"objective": "binary" if classes else "regression"}
    fitted = lightgbm.train(options, lightgbm.Dataset(marked, targets - level, weight=weights))
    forest = boosted_forest(fitted, rows, classes)
    forest.bias += level
    return forest
