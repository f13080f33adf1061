"""The framework on plain arrays: its divergences, their bounds, and the least risk of any model."""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

from transfer_risk.core.arrays import as_finite
from transfer_risk.core.errors import InputError
from transfer_risk.paper.ot.samples import wasserstein
from transfer_risk.paper.risk.combination import Combine, TransferRisk, linear, lowest
from transfer_risk.paper.risk.labels import kl_between_laws

_SUM_TOLERANCE = 1e-3  # half-precision probabilities miss 1 by this much
Map = Callable[[np.ndarray], Any]
Maps = Mapping[str, Map] | Sequence[Map] | None
Divergence = Callable[[np.ndarray, np.ndarray], Any]


def wasserstein_risk(model_outputs: ArrayLike, target_outputs: ArrayLike, p: float = 1) -> float:
    """Return W_p(P_ST, P_T)^p between two samples of outputs.

    Args:
        model_outputs: A sample of P_ST, shaped (n,) or (n, d).
        target_outputs: A sample of P_T, shaped (m,) or (m, d).
        p: The order of the distance, from 1.

    >>> wasserstein_risk([0.0, 1.0], [2.0, 3.0], p=2)
    4.0
    """
    distance = wasserstein(model_outputs, target_outputs, p).value
    if distance and not -300 < p * math.log10(distance) < 300:
        raise InputError(f"{distance:g} to the power {p} does not fit a float. Rescale or lower p.")
    return float(distance**p)


def triangle_bound(
    model_outputs: ArrayLike, target_outputs: ArrayLike, labels: ArrayLike, p: float = 1
) -> float:
    """Return 2^(p−1)·(W_p(P_ST, Y)^p + W_p(P_T, Y)^p), an upper bound on `wasserstein_risk`.

    Args:
        model_outputs: A sample of P_ST, shaped (n,) or (n, d).
        target_outputs: A sample of P_T, shaped (m,) or (m, d).
        labels: A sample of Y, in the same form.
        p: The order of the distance, from 1.
    """
    parts = (wasserstein_risk(outputs, labels, p) for outputs in (model_outputs, target_outputs))
    return float(2 ** (p - 1) * sum(parts))


def _law(values: ArrayLike, name: str) -> np.ndarray:
    rows = np.atleast_2d(as_finite(values, name))
    if rows.ndim > 2 or rows.min() < 0 or np.abs(rows.sum(1) - 1).max() > _SUM_TOLERANCE:
        raise InputError(
            f"{name} must be K probabilities that sum to 1, or rows of them, shaped (n, K)."
        )
    return rows.mean(0) / rows.mean(0).sum()


def _laws(model_law: ArrayLike, other: ArrayLike, name: str) -> tuple[np.ndarray, np.ndarray]:
    model, law = _law(model_law, "model_law"), _law(other, name)
    if len(model) != len(law):
        raise InputError(
            f"model_law has {len(model)} classes and {name} has {len(law)}. Give the same classes."
        )
    return model, law


def kl_risk(model_law: ArrayLike, target_law: ArrayLike) -> float:
    """Return ∫ h log h dP_ST + H(P_0), where P_0 is the part of P_T on which P_ST has no mass.

    With no such part, this is KL(P_T ‖ P_ST). With one, it can be 0 or negative.

    Args:
        model_law: P_ST, as K probabilities, or as rows of them that are averaged.
        target_law: P_T, in the same form.

    >>> round(kl_risk([0.5, 0.5], [1.0, 0.0]), 4)
    0.6931
    """
    return kl_between_laws(*_laws(model_law, target_law, "target_law"))


def cross_entropy_bounds(model_law: ArrayLike, label_law: ArrayLike) -> tuple[float, float]:
    """Return H(Law(Y_T), P_ST) ± Σ log p_ST, between which H(P_T, P_ST) lies for any P_T.

    Args:
        model_law: P_ST, as K probabilities, or as rows of them that are averaged.
        label_law: Law(Y_T), in the same form.
    """
    model, labels = _laws(model_law, label_law, "label_law")
    if model.min() == 0:
        return -math.inf, math.inf
    centre, width = -float(xlogy(labels, model).sum()), -float(np.log(model).sum())
    return centre - width, centre + width


def _run_module(module: Any, inputs: np.ndarray) -> np.ndarray:
    import torch

    like = next(module.parameters(), torch.zeros((), dtype=torch.float64))
    modes = {layer: layer.training for layer in module.modules()}
    try:
        with torch.no_grad():
            return module.eval()(torch.tensor(inputs).to(like)).cpu().double().numpy()
    finally:
        for layer, training in modes.items():
            layer.training = training


def _apply(function: Any, inputs: np.ndarray, name: str) -> np.ndarray:
    inputs = inputs.copy()  # a map that works in place must not affect the next one
    try:
        if "torch" in sys.modules and isinstance(function, sys.modules["torch"].nn.Module):
            outputs = _run_module(function, inputs)
        else:
            methods = ("__call__", "predict_proba", "predict", "transform")
            method = next((m for m in methods if hasattr(function, m)), "__call__")
            outputs = getattr(function, method)(inputs)
    except (AttributeError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{name} failed on an array of shape {inputs.shape}: {error}") from error
    outputs = as_finite(outputs, f"The output of {name}")
    if outputs.shape[:1] != inputs.shape[:1]:
        raise InputError(
            f"{name} gave shape {outputs.shape} for {len(inputs)} rows. Keep the rows."
        )
    return outputs


def _named(maps: Maps, kind: str) -> Mapping[str, Map]:
    if maps is None:
        return {"identity": lambda values: values}
    if not maps:
        raise InputError(f"The set of {kind} transports is empty. Give one, or None for identity.")
    return maps if isinstance(maps, Mapping) else {str(n): one for n, one in enumerate(maps)}


def _measure(divergence: Divergence, ours: np.ndarray, theirs: np.ndarray, where: str) -> float:
    try:
        result = divergence(ours, theirs)
    except InputError as error:
        raise InputError(f"After {where}: {error}") from None
    value = float(result.value if hasattr(result, "value") else result)
    if np.isnan(value):
        raise InputError(f"After {where}, the divergence is NaN. Check it on these samples.")
    return value


def minimum_risk(
    model: Any,
    source_inputs: ArrayLike,
    target_inputs: ArrayLike,
    target_outputs: ArrayLike,
    *,
    input_transports: Maps = None,
    output_transports: Maps = None,
    input_divergence: Divergence = wasserstein_risk,
    output_divergence: Divergence = wasserstein_risk,
    combine: Combine | None = None,
) -> TransferRisk:
    """Return the least C(E_I, E_O) over every input transport with every output transport.

    E_I = input_divergence(T_X(target_inputs), source_inputs)
    E_O = output_divergence(T_Y(model(T_X(target_inputs))), target_outputs)

    Args:
        model: A function, a torch module or a scikit-learn estimator, whose `predict_proba` is
            preferred to its `predict`.
        source_inputs: A sample of the source's inputs.
        target_inputs: A sample of the target's inputs.
        target_outputs: A sample of P_T, or of the labels in its place.
        input_transports: The maps T_X, each of a kind that `model` can be. Those in a list are
            named by position. The default is the identity.
        output_transports: The maps T_Y, likewise.
        input_divergence: A function of two samples, which gives E_I.
        output_divergence: One that gives E_O.
        combine: C, which defaults to `linear()`.

    >>> shifts = {"none": lambda x: x, "down": lambda x: x - 5}
    >>> minimum_risk(abs, [0, 1], [5, 6], [0, 1], input_transports=shifts).input_transport
    'down'
    """
    source = np.atleast_1d(as_finite(source_inputs, "source_inputs"))
    target = np.atleast_1d(as_finite(target_inputs, "target_inputs"))
    wanted, risks = as_finite(target_outputs, "target_outputs"), []
    for input_name, input_map in _named(input_transports, "input").items():
        where = f"the input transport {input_name}"
        moved = _apply(input_map, target, where)
        input_risk = _measure(input_divergence, moved, source, where)
        outputs = _apply(model, moved, "the model")
        for output_name, output_map in _named(output_transports, "output").items():
            where = f"the output transport {output_name}"
            mapped = _apply(output_map, outputs, where)
            output_risk = _measure(output_divergence, mapped, wanted, where)
            risks.append((input_risk, output_risk, input_name, output_name))
    return lowest(risks, combine or linear())
