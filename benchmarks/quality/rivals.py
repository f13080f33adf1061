"""What a user could do without this product, on the very features that it uses."""

import warnings
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import ot
import skada
from scipy.special import softmax
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.semi_supervised import LabelSpreading

import transfer_risk as tr
from benchmarks.quality.families import TEXT, Task, domains
from transfer_risk.encoders.weights import ENGLISH
from transfer_risk.modalities.images.modality import QUICK_ENCODERS
from transfer_risk.modalities.text import MULTILINGUAL


@cache
def features(
    family: str, domain: str, encoders: tuple[str, ...], most: int | None = None
) -> np.ndarray:
    """Each encoder's rows get length 1 before they are joined, so that none drowns the others."""
    data = domains(family)[domain][0][:most]
    return normalize(np.hstack([normalize(tr.embed(data, encoders=[one])) for one in encoders]))


def quick_encoders(family: str) -> tuple[str, ...]:
    if family == "topics":
        return (MULTILINGUAL,)
    return (ENGLISH,) if family in (*TEXT, "intents") else QUICK_ENCODERS


def script(
    sources: tuple[np.ndarray, np.ndarray], target: tuple[np.ndarray, np.ndarray]
) -> LogisticRegression:
    """Pool everything, with the target weighing as much as all the sources together."""
    (xs, ys), (xt, yt) = sources, target
    weights = np.r_[np.ones(len(ys)), np.full(len(yt), len(ys) / max(len(yt), 1))]
    model = LogisticRegression(C=10, max_iter=1000)
    return model.fit(np.r_[xs, xt], np.r_[ys, yt], sample_weight=weights)


@dataclass
class Rivals:
    """Each classifier returns its labels for the test set."""

    task: Task
    encoders: tuple[str, ...]

    def __post_init__(self) -> None:
        family, target = self.task.family, self.task.target
        chosen = self.encoders, self.task.most
        x, y = features(family, target, *chosen), np.array(self.task.domains[target][1])
        known, pool, test = self.task.split()
        self.target, self.pool, self.test, self.truth = (
            (x[known], y[known]),
            x[pool],
            x[test],
            y[test],
        )
        self.sources = (
            np.concatenate([features(family, name, *chosen) for name in self.task.sources]),
            np.concatenate([labels for _, labels in self.task.sources.values()]),
        )
        self.classes = np.unique(np.r_[self.sources[1], self.target[1]])

    @cached_property
    def model(self) -> LogisticRegression:
        return script(self.sources, self.target)

    def _class_means(self) -> np.ndarray:
        """The sources' mean and the target's count the same."""
        sides, means = (self.sources, self.target), []
        for name in self.classes:
            means.append(np.mean([x[y == name].mean(0) for x, y in sides if name in y], 0))
        return np.array(means)

    def nearest_mean(self) -> np.ndarray:
        means = self._class_means()
        return self.classes[(self.test @ means.T - (means**2).sum(1) / 2).argmax(1)]

    def label_spreading(self) -> np.ndarray:
        known = np.searchsorted(self.classes, np.r_[self.sources[1], self.target[1]])
        rows = np.r_[self.sources[0], self.target[0], self.pool]
        model = LabelSpreading(kernel="knn", n_neighbors=10, alpha=0.5)
        with warnings.catch_warnings(action="ignore"):
            model.fit(rows, np.r_[known, np.full(len(self.pool), -1)])
            return self.classes[model.predict(self.test)]

    def tim(self, steps: int = 50) -> np.ndarray:
        """Transductive information maximisation (Boudiaf et al., 2020), in its ADM form.

        Its support set is the script's training set, and the features are centred as in the paper.
        """
        (xs, ys), (xt, yt) = self.sources, self.target
        rows = np.r_[xs, xt, self.pool]
        rows, test = (normalize(part - rows.mean(0)) for part in (rows, self.test))
        known, count = np.float32(np.r_[ys, yt][:, None] == self.classes), len(ys) + len(yt)
        sizes = [len(ys), len(yt), len(self.pool)]
        support = 0.1 / 1.1 / (1 + bool(len(yt)))
        say = np.float32(np.repeat([support, support, 1] / np.maximum(sizes, 1), sizes))
        weights = (known.T * say[:count]) @ rows[:count] / (say[:count] @ known)[:, None]
        for _ in range(steps):
            chances = softmax(7.5 * (2 * rows @ weights.T - (weights**2).sum(1)), 1)
            sharp = chances[count:] ** 1.1
            sharp /= sharp.sum(0) ** 0.5
            wanted = np.r_[known, sharp / sharp.sum(1, keepdims=True)]
            gaps = say[:, None] * (wanted - chances)
            step = gaps.T @ rows - gaps.sum(0)[:, None] * weights
            weights = weights + step / (say @ wanted)[:, None]
        return self.classes[(test @ weights.T - (weights**2).sum(1) / 2).argmax(1)]

    def skada(self) -> dict[str, np.ndarray]:
        """Three of the best methods in skada's own benchmark, each followed by the script."""
        stacked = np.r_[self.sources[0], self.target[0], self.pool]
        reduce = PCA(128, svd_solver="randomized", random_state=0).fit(stacked)
        stacked, test, count = (
            reduce.transform(stacked),
            reduce.transform(self.test),
            len(self.sources[1]),
        )
        sides, found = np.where(np.arange(len(stacked)) < count, 1, -1), {}
        adapters = {
            "CORAL": skada.CORALAdapter(),
            "linear OT": skada.LinearOTMappingAdapter(reg=1e-3),
            "subspace alignment": skada.SubspaceAlignmentAdapter(min(64, len(stacked) - count)),
        }
        for name, adapter in adapters.items():
            moved = np.float32(adapter.fit_transform(stacked, sample_domain=sides))
            target = moved[count : count + len(self.target[1])], self.target[1]
            model = script((moved[:count], self.sources[1]), target)
            seen = adapter.transform(test, sample_domain=np.full(len(test), -1))
            found[f"skada {name}"] = model.predict(seen)
        return found

    def accuracies(self) -> dict[str, float]:
        found = {
            "script": self.model.predict(self.test),
            "nearest class mean": self.nearest_mean(),
            "label spreading": self.label_spreading(),
            "TIM": self.tim(),
        } | self.skada()
        if self.task.labels:
            alone = LogisticRegression(C=10, max_iter=1000).fit(*self.target)
            found["script, target alone"] = alone.predict(self.test)
        return {name: float(np.mean(labels == self.truth)) for name, labels in found.items()}

    def forecasts(self) -> dict[str, float]:
        """Return the usual estimates of the script's accuracy, none of which sees the test set."""
        (xs, ys), (xt, yt) = self.sources, self.target
        chances, spare = self.model.predict_proba(self.pool), np.arange(len(ys)) % 5 == 0
        rest = script((xs[~spare], ys[~spare]), self.target)
        sure, error = rest.predict_proba(xs[spare]).max(1), 1 - rest.score(xs[spare], ys[spare])
        shares = np.array([np.mean(ys == name) for name in self.model.classes_])
        found = {
            "mean confidence": chances.max(1).mean(),
            "ATC": np.mean(rest.predict_proba(self.pool).max(1) >= np.quantile(sure, error)),
            "COT": 1 - ot.emd2([], shares / shares.sum(), np.float64(1 - chances)),
        }
        if len(yt):
            folds, right = np.arange(len(yt)) % 5, 0
            for fold in np.unique(folds):
                model = script(self.sources, (xt[folds != fold], yt[folds != fold]))
                right += np.sum(model.predict(xt[folds == fold]) == yt[folds == fold])
            found["cross-validation"] = right / len(yt)
        return found


def script_accuracy(task: Task, encoders: tuple[str, ...]) -> float:
    rivals = Rivals(task, encoders)
    return rivals.model.score(rivals.test, rivals.truth)
