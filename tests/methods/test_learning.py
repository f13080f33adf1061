import numpy as np
import pytest
import torch
from sklearn.neighbors import NearestCentroid

from tests.support import any_seed, as_examples, blobs
from transfer_risk.core.settings import SplitSettings, TrainingSettings
from transfer_risk.data.examples import assign_folds, split_examples
from transfer_risk.methods import training
from transfer_risk.methods.head import Head, start_head
from transfer_risk.methods.training import honest_sharpness
from transfer_risk.methods.tuning import Trainer, head_module


@any_seed
def test_identical_images_never_straddle_a_split_or_a_fold(seed):
    rows = np.random.default_rng(seed).integers(48, size=120)
    examples = as_examples(*blobs(12)).take(rows)
    split = split_examples(examples, SplitSettings(), seed)
    parts = (split.labelled, split.unlabelled, split.test)
    assert sorted(np.concatenate(parts)) == list(range(120))
    assert sum(len(set(rows[part])) for part in parts) == len(set(rows))
    assert len(set(zip(rows, assign_folds(examples, 3), strict=True))) == len(set(rows))


def test_the_labels_grow_inside_a_fixed_pool():
    examples = as_examples(*blobs(20))
    one, three, every = (
        split_examples(examples, SplitSettings(labels_per_class=k), 0) for k in (1, 3, 99)
    )
    assert set(one.labelled) < set(three.labelled) < set(every.labelled)
    assert set(one.test) == set(every.test) and len(every.labelled) == 40
    assert three.pool(examples).class_counts().tolist() == [3] * 4
    assert len(split_examples(examples, SplitSettings(labelled_fraction=0.2), 0).labelled) == 8


def test_a_new_last_layer_is_the_nearest_class_mean():
    source, labelled = Head(16, 32, "xy"), as_examples(*blobs(3))
    unseen = blobs(30, 1, noise=2)[0]
    rule = NearestCentroid().fit(source.embedding(labelled.features), labelled.labels)
    found = start_head(source, labelled).logits(unseen).argmax(1)
    np.testing.assert_array_equal(found, rule.predict(source.embedding(unseen)))


def test_training_stops_when_the_loss_levels_off():
    head = Head(16, 256, "0123")
    history = training.fit_head(head, as_examples(*blobs(20)), TrainingSettings(), 0)
    assert history.converged and len(history.losses) < 100
    assert head.accuracy(as_examples(*blobs(50, 1))) > 0.98


def test_a_head_starts_and_trains_as_it_would_in_torch():
    labelled, head = as_examples(*blobs(5)), Head(16, 8, "0123", seed=3)
    torch.manual_seed(3)
    plain = torch.nn.Sequential(torch.nn.Linear(16, 8), torch.nn.ReLU(), torch.nn.Linear(8, 4))
    trainer = Trainer([plain], 0.001)
    features = torch.from_numpy(labelled.features)
    losses = [trainer.step(plain(features), labelled.labels) for _ in range(20)]
    history = training.fit_head(head, labelled, TrainingSettings(max_epochs=20, tolerance=0.0), 0)
    np.testing.assert_allclose(history.losses, losses, atol=1e-5)
    for ours, theirs in zip(head.weights.values(), plain.parameters(), strict=True):
        np.testing.assert_allclose(ours, theirs.detach(), atol=1e-5)


def test_a_resumed_run_equals_an_uninterrupted_one(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    features, labels = blobs(16)

    def train(checkpoint, steps=100):
        head, calls = head_module(Head(16, 8, "0123")), []
        trainer = Trainer([head], 0.01)

        def step(rows, rng):
            calls.append(rows)
            if len(calls) > steps:
                raise KeyboardInterrupt
            return trainer.step(head(torch.from_numpy(features[rows]) * rng.random()), labels[rows])

        kept = checkpoint and trainer.checkpoint(checkpoint)
        history = training.run_epochs(training.in_batches(step, 64, 32), 6, 0, checkpoint=kept)
        return history.losses, head.output.weight.tolist(), len(calls)

    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "checkpoint", steps=7)
    assert train(tmp_path / "checkpoint") == (*train(None)[:2], 6)


def test_a_head_keeps_its_sureness_where_it_is_right_and_loses_it_where_it_is_not():
    labels = np.arange(998) % 2
    logits = 8.0 * np.eye(2)[labels]
    logits[0] *= -1000  # a wild row, which would rule a likelihood
    assert honest_sharpness((logits, labels)) > 0.7
    logits[:249] = 8.0 * np.eye(2)[1 - labels[:249]]
    assert honest_sharpness((logits, labels)) == pytest.approx(np.log(3) / 8, rel=0.01)
