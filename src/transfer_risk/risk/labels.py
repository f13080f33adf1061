"""Transport from predicted probabilities to a law on the labels."""

import numpy as np

from transfer_risk.transport.exact import Transport, solve


def label_transport(probabilities: np.ndarray, shares: np.ndarray) -> Transport:
    """Return W1 between n probability vectors, shaped (n, K), and one-hot labels.

    Class k has the weight `shares[k]`. Moving p to it costs half their L1 distance, which is
    1 − p[k], so the value lies in [0, 1] and reads as an error rate.

    >>> label_transport(np.array([[1.0, 0.0], [1.0, 0.0]]), np.array([0.5, 0.5])).value
    0.5
    """
    return solve(1 - np.asarray(probabilities, dtype=np.float64), column_weights=shares)
