"""The member that counts words and word pairs."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize
from tokenizers import Tokenizer

import transfer_risk as tr
from tests.support import WORDS, sentences
from transfer_risk.engine.lesson import Lesson
from transfer_risk.engine.materials import Materials
from transfer_risk.engine.members import words
from transfer_risk.engine.reading import read_task
from transfer_risk.engine.workspace import Workspace

FIRST, SECOND = WORDS["good"][0], WORDS["bad"][0]


def in_order(per_class, seed):
    """Both classes have the same words, so only a pair can tell them apart."""
    rng, pairs = np.random.default_rng(seed), {"up": [FIRST, SECOND], "down": [SECOND, FIRST]}
    labels = list(pairs) * per_class
    fillers = rng.choice(WORDS[None], (len(labels), 12))
    texts = [
        np.insert(one, rng.integers(12), pairs[k]) for one, k in zip(fillers, labels, strict=True)
    ]
    return [" ".join(text) for text in texts], labels


def lesson_of(data, encoder, **columns):
    settings = tr.Settings.of({"plan": {"encoders": [encoder]}, "columns": columns})
    task = read_task(Workspace(settings), data, {})
    return Lesson(Materials(task), task.plan(()))


def test_its_features_are_those_of_scikit_learn(text_encoder):
    texts, _ = data = sentences(20)
    lesson = lesson_of(data, text_encoder)
    ours = words._terms(lesson).weighted(texts, *words._vocabulary(lesson)).toarray()
    counts = CountVectorizer(ngram_range=(1, 2), min_df=3, token_pattern=r"\S+")
    counts = counts.fit_transform(texts).toarray()
    theirs = normalize(np.log1p(counts) * (1 + np.log(len(texts) / (counts > 0).sum(0))))
    assert ours.shape == theirs.shape
    np.testing.assert_allclose(ours @ ours.T, theirs @ theirs.T, atol=1e-5)


@pytest.mark.parametrize(("people", "is_kept"), [(2, False), (3, True)])
def test_a_word_is_kept_only_if_three_people_use_it(people, is_kept, text_encoder):
    rng, who = np.random.default_rng(0), np.arange(40) % 10
    texts = [" ".join([*rng.choice(WORDS[None], 8), *[FIRST] * (n < people)]) for n in who.tolist()]
    frame = pd.DataFrame({"text": texts, "label": ["a", "b"] * 20, "who": [f"P{n}" for n in who]})
    lesson = lesson_of(frame, text_encoder, group="who")
    [code], _ = words._terms(lesson).of(FIRST)
    assert (code in words.fit(lesson).encoder.backbone.tensors["vocabulary"]) == is_kept


@pytest.mark.slow
def test_pairs_are_learnt_saved_exported_and_passed_on(text_encoder, tmp_path):
    path, test = tmp_path / "m.safetensors", in_order(50, 2)
    own = in_order(70, 0)
    tr.train(own, encoders=[text_encoder], output=path)
    model = tr.load_model(path)
    assert model.provenance["members"]["words"] > 0.5
    script = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LogisticRegression(C=10))
    script.fit(*own)
    assert tr.evaluate(model, test).accuracy > script.score(*test) - 0.03 > 0.8
    session = onnxruntime.InferenceSession(tr.export(model, tmp_path / "m.onnx"))
    tokeniser = Tokenizer.from_str(session.get_modelmeta().custom_metadata_map["tokenizer"])
    texts = [*test[0], FIRST, "unheard of", " ".join(test[0])]
    tokens = tokeniser.encode_batch(texts)
    inputs = {
        "input_ids": [t.ids for t in tokens],
        "attention_mask": [t.attention_mask for t in tokens],
    }
    [found] = session.run(["probabilities"], inputs)
    np.testing.assert_allclose(found, tr.predict(model, texts).probabilities, atol=1e-3)
    assert tr.evaluate(tr.train(in_order(3, 3), model), test).accuracy > 0.9
