import numpy as np
import pytest

import transfer_risk as tr
from tests.support import blobs, seeds


@seeds
def test_two_halves_of_one_domain_pass_with_the_identity(seed):
    rows = np.random.default_rng(seed).permutation(blobs(100, seed)[0])
    result = tr.viability(rows[:150], rows[150:], {"shrunk": rows[150:] * 0.7})
    assert result.viable and result.transport == "identity"


@seeds
def test_a_shifted_domain_needs_the_map_and_an_unrelated_one_fails(seed):
    source = blobs(100, seed, noise=0.2)[0]
    shifted = tr.viability(source, 2 * blobs(100, seed + 50, noise=0.2)[0] + 3)
    assert shifted.viable and shifted.transport == "linear_map"
    unrelated = np.random.default_rng(seed).normal(size=(400, 16))
    collapsed = source.mean(0) + 1e-3 * unrelated
    assert not tr.viability(source, unrelated, {"collapsed": collapsed}).viable


@pytest.mark.parametrize("method", ["linear", "barycentric"])
@pytest.mark.parametrize("scale", [1e-16, 1, 1e16])
def test_a_fitted_map_carries_unseen_rows_back(method, scale):
    source, target, unseen = (blobs(100, seed, 0.1)[0].astype(float) for seed in range(3))
    carry = tr.fit_adaptation(scale * source, scale * (1.5 * target + 4), method)
    assert np.abs(carry(scale * (1.5 * unseen + 4)) / scale - unseen).mean() < 0.1


def test_the_command_gives_its_verdict_in_words(cli, digits, small):
    same = cli("adapt", digits / "printed", digits / "printed", *small).out
    assert "No adaptation is needed" in same
    assert "at least 40" in cli("adapt", digits / "printed", digits / "few", *small, status=2).err
