import pytest

from tests.support import ROOT
from transfer_risk import InputError
from transfer_risk.pipeline.params import Params, read_params, read_yaml

DOMAINS = {"domains": {"a": "x", "b": "y", "c": "z"}}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"output_risk": {"epoch": 3}}, "unknown key output_risk.epoch. Did you mean 'epochs'"),
        ({"output_risk": {"epochs": -1}}, "output_risk.epochs is -1.*whole number at least 0"),
        ({"transfer": {"depth": "deep"}}, "transfer.depth.*head, last_block, all"),
        ({"split": {"test_fraction": 1}}, "split.test_fraction.*above 0 and below 1"),
        ({"transfer_risk": {"input_power": 2}}, "unless form is polynomial"),
        ({"input_transports": ["grayscale"]}, "Did you mean 'greyscale'"),
        ({"targets": ["d"]}, "targets names 'd'.*Allowed: a, b, c"),
        ({"sources": ["a"], "targets": ["a"]}, "no pair"),
        ({"seeds": [1, 1]}, "each seed once"),
        ({"domains": {"a": "x", "$(b)": "y"}}, "only letters"),
    ],
)
def test_a_bad_param_names_the_key_and_what_is_allowed(values, message):
    with pytest.raises(InputError, match=message):
        Params.parse(DOMAINS | values)


def test_a_lone_name_or_a_count_stands_for_a_list():
    params = Params.parse(DOMAINS | {"targets": "a", "seeds": 2})
    assert params.pairs() == [("b", "a"), ("c", "a")] and params.seeds == [0, 1]


def test_params_yaml_lists_every_key_so_that_each_can_be_swept():
    path = ROOT / "params.yaml"
    assert read_yaml(path) == read_params(path).model_dump()


def test_broken_yaml_names_the_file_and_the_line(tmp_path):
    (tmp_path / "params.yaml").write_text("seeds: [0]\n\tsplit: 3\n")
    with pytest.raises(InputError, match=r"(?s)params\.yaml is not valid YAML.*line 2"):
        read_params(tmp_path / "params.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("transfr: {max_epochs: 3}", "unknown key transfr. Did you mean 'transfer'"),
        ("labels_per_class: 3", "unknown key labels_per_class"),
        ("scores: {mine: {k: 3}}", "scores.mine.function is missing"),
        ("scores: [mine]", "Allowed: a mapping of name: MODULE:FUNCTION"),
    ],
)
def test_a_slip_is_not_taken_for_the_users_own_section(tmp_path, text, message):
    (tmp_path / "params.yaml").write_text(f"domains: {{a: x}}\n{text}")
    with pytest.raises(InputError, match=message):
        read_params(tmp_path / "params.yaml")


def test_an_own_section_is_accepted_with_a_warning_until_a_stage_lists_it(tmp_path, caplog):
    (tmp_path / "params.yaml").write_text("domains: {a: x}\nours: {k: 3}\n")
    read_params(tmp_path / "params.yaml")
    (tmp_path / "dvc.yaml").write_text("stages: {extra: {cmd: ls, params: [ours.k]}}")
    read_params(tmp_path / "params.yaml")
    assert caplog.text.count("no stage lists ours") == 1
