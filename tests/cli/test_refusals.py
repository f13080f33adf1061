"""A setting that does not apply is refused, and none changes another."""

import pytest

from tests.support import patients, saved


@pytest.mark.parametrize(
    ("label", "flags", "cure"),
    [
        ("income", ["--effort", "thorough"], "--effort"),
        ("income", ["--transports", "flip"], "--transports"),
        ("income", ["--method", "head"], "--method"),
        ("income", ["--positive", "ill"], "--positive"),
        ("label", ["--positive", "il"], "ill"),
        ("label", ["--depth", "all"], "--method head"),
        ("label", ["--weights", "hf:timm/resnet18.a1_in1k"], "--encoder"),
        ("label", ["--group-column", "ward"], "no column named 'ward'"),
        ("label", ["--target-domain", "leeds"], "--domain-column"),
    ],
)
def test_a_flag_that_does_not_apply_gets_one_message(label, flags, cure, cli, tmp_path):
    path = saved(tmp_path / "set.csv", patients(40))
    found = cli("rank", "--target", path, "--label-column", label, *flags, status=2)
    assert cure in found.err.splitlines()[-1] and not found.out
