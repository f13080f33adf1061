"""A column's role and kind come from its values, once, for every entry point."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import transfer_risk as tr
from tests.support import patients, saved
from transfer_risk.engine.reading import read_task
from transfer_risk.engine.relations import Relations
from transfer_risk.engine.workspace import Workspace

NAMES = ["age", "mass", "pulse", "sugar"]


def visits(people=40, each=5, seed=0, title="patient_id", form="P{}"):
    """The readings tell the people apart, and say nothing of the label."""
    rng, who = np.random.default_rng(seed), np.arange(people).repeat(each)
    rows = rng.normal(size=(people, 4))[who] + 0.05 * rng.normal(size=(len(who), 4))
    names = [form.format(1000 * seed + 7 * n) for n in who]
    labels = rng.permutation(np.resize(["ill", "well"], people))[who]
    return pd.DataFrame(rows.round(3), columns=NAMES).assign(**{title: names}, label=labels)


def unrelated(count=200, seed=0, **columns):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(count, 4)).round(3), columns=NAMES).assign(**columns)
    return frame.assign(label=np.where(frame["age"] > 0, "ill", "well"))


def read(target, sources=None, pool=None, **columns):
    workspace = Workspace(tr.Settings.of({"columns": columns}))
    return read_task(workspace, target, sources or {}, pool)


def kinds(*data, **columns):
    return read(*data, **columns).target.schema.kinds


def question(*data, **columns):
    return Relations(read(*data, **columns)).question


@pytest.mark.parametrize(("title", "form"), [("subject", "{}"), ("who", "P{}"), ("case_id", "{}")])
def test_the_other_columns_show_a_group_under_any_title(title, form):
    task = read(visits(title=title, form=form))
    assert task.target.schema.titles("group") == [title]
    assert bool(task.workspace.warnings) == (title != "case_id")


def test_a_pool_of_new_values_shows_a_group_and_one_of_the_same_values_a_category():
    def shops(seed, first):
        return unrelated(seed=seed, shop=[f"shop {first + n % 20}" for n in range(200)])

    assert kinds(shops(0, 0), None, shops(1, 50))["shop"] == "group"
    assert kinds(shops(0, 0), None, shops(1, 0))["shop"] == "category"


def test_a_doubt_that_would_change_the_forecast_names_its_flag():
    frame = unrelated(shop=[f"shop {n % 20}" for n in range(200)])
    assert not read(frame).workspace.warnings
    task = read(frame.assign(label=np.resize(["a", "b"], 200)))
    assert task.target.schema.kinds["shop"] == "category"
    assert "--group-column shop" in task.workspace.warnings[0]


def test_of_two_titles_that_cross_the_values_choose_the_group():
    frame = visits()
    frame.insert(0, "doctor_id", np.arange(200) % 12)
    task = read(frame)
    assert task.target.schema.kinds["doctor_id"] == "category"
    assert len(set(task.target.about["unit"])) == 40


def test_a_place_beside_its_coordinates_stays_a_category():
    rng, town = np.random.default_rng(0), np.arange(600) % 40
    north, east = (rng.normal(size=40)[town] + 0.05 * rng.normal(size=600) for _ in range(2))
    frame = unrelated(600, town=[f"town {n}" for n in town], north=north, east=east)
    assert kinds(frame)["town"] == "category"


@pytest.mark.parametrize("title", ["index", "key", "price_idx", "id", "name"])
@pytest.mark.parametrize("digits", [0, 2])
def test_a_measurement_is_an_input_whatever_its_title(title, digits):
    def frame(seed):
        one = unrelated(seed=seed)
        return one.assign(age=(50 + 10 * one["age"]).round(digits)).rename(columns={"age": title})

    if (title, digits) == ("id", 0):  # nothing but the title can tell, so it is said
        assert "--column id=number" in read(frame(0)).workspace.warnings[0]
    else:
        assert tr.evaluate(tr.train(frame(0)), frame(1)).accuracy > 0.93


def test_identifiers_join_domains_unless_each_file_counts_from_one():
    target = unrelated(id=range(200))

    def shared(source):
        task = read(target, {"a": source})
        return len(set(task.target.about["unit"]) & set(task.sources[0].data.about["unit"]))

    assert shared(target.round(1)) == 200
    assert shared(unrelated(seed=1, id=range(200))) == 0
    assert shared(unrelated(seed=1, id=range(190, 390))) == 10


def test_equal_rows_are_copies_only_where_chance_would_not_make_them_equal():
    rng = np.random.default_rng(0)
    plain = pd.DataFrame(rng.choice(list("abc"), (2000, 4)), columns=[*NAMES[:3], "label"])
    assert len(set(read(plain).target.about["unit"])) == 2000
    assert len(set(read(pd.concat([unrelated(50)] * 3)).target.about["unit"])) == 50


def test_the_outcome_counts_units():
    frame = visits().assign(label=(20 + np.arange(40) / 7).round(2).repeat(5))
    assert read(frame).target.schema.outcome == "number"
    assert read(frame, group="none").target.schema.outcome == "classes"


def dated(days, title="day"):
    return unrelated(len(days), **{title: np.datetime64("2020-01-01") + days})


def test_the_question_follows_the_dates():
    rng, rows = np.random.default_rng(0), np.arange(200)
    shuffled = dated(rng.permutation(200))
    assert question(dated(rows)) == question(shuffled) == "later dates"
    assert question(shuffled, None, dated(rows + 200)) == "later dates"
    assert question(shuffled, None, dated(rows).round(1)) == "new rows like these"
    assert question(shuffled, None, dated(rows).round(1), time="day") == "later dates"
    assert question(dated(-rng.integers(25_000, size=200))) == "new rows like these"
    assert question(dated(rng.permutation(200), "birth_date")) == "new rows like these"


def test_a_panel_is_asked_about_later_dates_unless_each_group_keeps_its_label():
    day, store = np.divmod(np.arange(600), 15)
    panel = dated(day).assign(store_id=[f"S{n}" for n in store])
    assert question(panel) == "later dates"
    assert question(panel.assign(label=store % 2)) == "new groups on later dates"


def test_the_user_overrides_any_column_and_the_model_keeps_that(cli, tmp_path):
    frame = visits().assign(zone=np.resize([10, 20, 30], 200))
    flags = ["--target", saved(tmp_path / "set.csv", frame), "--column", "zone=category"]
    flags += ["--column", "mass=ignore"]
    for command in (["rank"], ["check"], ["train", "-o", tmp_path / "model"]):
        lines = cli(*command, *flags).out.splitlines()
        assert {"Categories: zone", "Group: patient_id", "Left out: mass"} < set(lines)
    model = tr.load_model(tmp_path / "model")
    assert (model.schema.kinds["zone"], model.forecast.question) == ("category", "new groups")
    found = tr.predict(model, frame.drop(columns="mass").assign(zone="elsewhere")[:2])
    assert (found.id_column, found.ids) == ("patient_id", ["P0", "P0"])
    assert "Did you mean 'zone'" in cli("check", *flags, "--column", "zome=id", status=2).err
    assert "category, date" in cli("check", *flags, "--column", "age=words", status=2).err


def test_the_estimators_and_regress_share_the_schema():
    frame = visits(form="{}").astype({"patient_id": int})
    inputs, values = frame.drop(columns="label"), frame["age"] + frame["patient_id"] / 9
    fitted = tr.TransferClassifier().fit(inputs, frame["label"])
    assert fitted.model_.forecast == tr.train(frame).forecast and fitted.expected_accuracy_ < 0.68
    assert tr.TransferRegressor().fit(inputs, values).model_.forecast.question == "new groups"
    tables = [inputs.assign(y=values), inputs.assign(y=frame["age"])]
    plain = [table.drop(columns="patient_id") for table in tables]
    assert tr.regress(tables[0], tables[1:], "y") == tr.regress(plain[0], plain[1:], "y")


def test_codes_of_which_some_have_a_letter_are_categories():
    codes = np.resize([*map(str, range(401, 440)), "250.01", "V57", "E909"], 200)
    assert kinds(unrelated(diagnosis=codes))["diagnosis"] == "category"


def test_a_third_word_among_yes_and_no_is_no_error():
    model = tr.train(unrelated(dose=np.resize(["No", "Yes", "No"], 200)))
    assert len(tr.predict(model, unrelated(dose="Up")).labels) == 200


def test_onnx_reads_the_parts_of_a_date_and_the_bounds_on_it_as_predict_does(tmp_path):
    hours = np.sort(np.random.default_rng(0).permutation(24 * 1500)[:700])
    times = pd.Timestamp("1967-01-01") + pd.to_timedelta(hours, "h")
    takings = 9 + 5 * (times.day > 20) + 3 * (times.hour > 12) + 2 * (times.weekday == 2)
    frame = pd.DataFrame({"time": times, "label": takings + hours / 1e4})
    model = tr.train(frame[:500])
    session = onnxruntime.InferenceSession(tr.export(model, tmp_path / "model.onnx"))
    seconds = (times - pd.Timestamp(0)).total_seconds().to_numpy()
    [found] = session.run(["values"], {"times": seconds[:, None]})
    np.testing.assert_allclose(found, tr.predict(model, frame).values, atol=0.02)
    assert tr.evaluate(model, frame[500:]).error < 1.2


def test_a_label_file_of_text_has_groups_too(text_encoder):
    frame = patients(60).assign(text=[f"fine book {n}" for n in range(60)])
    frame["author_id"] = np.arange(60) // 4
    model = tr.train(frame[["text", "author_id", "label"]], encoders=[text_encoder])
    assert model.forecast.question == "new groups"
