"""The plainest script for each job. `python scripts.py JOB` runs one on the files of its folder.

Each loads only what it needs. Images and texts go through our encoder, in eager torch, and their
features are saved for the next job.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

IMAGE_ENCODER, TEXT_ENCODER = "timm/resnet18.a1_in1k", "intfloat/e5-small-v2"
_BLOCK = 50_000


def _text_features(texts: pd.Series) -> np.ndarray:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(TEXT_ENCODER).encode(("query: " + texts).tolist())


def _image_features(paths: pd.Series) -> np.ndarray:
    import timm
    import torch
    from PIL import Image

    network = timm.create_model(f"hf-hub:{IMAGE_ENCODER}", pretrained=True, num_classes=0).eval()
    images = [np.array(Image.open(path).convert("RGB").resize((224, 224))) for path in paths]
    batches = torch.tensor(np.array(images)).permute(0, 3, 1, 2).split(32)
    with torch.no_grad():
        return torch.cat([network((one / 255 - 0.45) / 0.225) for one in batches]).numpy()


def _columns(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.drop(columns=["label", *rows.filter(like="_id")], errors="ignore")
    if "seen" in rows:
        rows["seen"] = pd.to_datetime(rows["seen"]).astype("int64")
    return rows


def read(name: str) -> tuple[pd.DataFrame, pd.Series]:
    rows, saved = pd.read_csv(f"{name}.csv"), Path(f"{name}.features.npy")
    for title, encode in (("text", _text_features), ("path", _image_features)):
        if title in rows:
            if not saved.exists():
                np.save(saved, encode(rows[title]))
            return pd.DataFrame(np.load(saved)), rows["label"]
    return _columns(rows), rows["label"]


def _learner(rows: pd.DataFrame, is_linear: bool = False):
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler, TargetEncoder

    if not isinstance(rows.columns[0], str):
        return LogisticRegression(max_iter=1000)
    if is_linear:
        scaled = make_pipeline(SimpleImputer(), StandardScaler())
        numbers = scaled, make_column_selector(dtype_include="number")
        encoder = make_column_transformer(numbers, remainder=OneHotEncoder(handle_unknown="ignore"))
        return make_pipeline(encoder, LogisticRegression(max_iter=1000))
    from sklearn.ensemble import HistGradientBoostingClassifier

    words = list(rows.select_dtypes(exclude="number"))
    wide = [title for title in words if rows[title].nunique() > 255]  # boosting's own limit
    narrow = [title for title in words if title not in wide]
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    steps = (codes, narrow), (TargetEncoder(), wide)
    boosting = HistGradientBoostingClassifier(
        categorical_features=list(range(len(narrow))) or None, random_state=0
    )
    return make_pipeline(make_column_transformer(*steps, remainder="passthrough"), boosting)


def _sources() -> list[str]:
    return sorted(path.stem for path in Path().glob("source_*.csv"))


def _labelled(names: list[str]) -> tuple[pd.DataFrame, pd.Series]:
    rows, labels = (pd.concat(side) for side in zip(*map(read, names), strict=True))
    known = labels.notna().to_numpy()
    rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), str))  # codes and words
    return rows[known], labels[known]


def _fitted(names: list[str], is_linear: bool = False):
    rows, labels = _labelled(names)
    return _learner(rows, is_linear).fit(rows, labels)


def _model():
    import joblib

    return joblib.load("script.model")  # `train` has just written it


def train() -> None:
    import joblib

    joblib.dump(_fitted(["mine", *_sources()]), "script.model")


def train_linear() -> None:
    _fitted(["mine", *_sources()], is_linear=True)


def train_catboost() -> None:
    from catboost import CatBoostClassifier

    rows, labels = _labelled(["mine", *_sources()])
    words = list(rows.select_dtypes(exclude="number"))
    rows[words] = rows[words].fillna("")
    options = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
    CatBoostClassifier(300, **options).fit(rows, labels, cat_features=words)


def rank() -> None:
    print(json.dumps({name: _fitted([name]).score(*_labelled(["mine"])) for name in _sources()}))


def check() -> None:
    from sklearn.model_selection import KFold, cross_val_predict

    rows, labels = _labelled(["mine", *_sources()])
    guesses = cross_val_predict(_learner(rows), rows, labels, cv=KFold(3, shuffle=True))
    print(np.sum(guesses != labels))


def label_next() -> None:
    rows, labels = read("mine")
    chances = _fitted(["mine", *_sources()]).predict_proba(rows[labels.isna()])
    print(np.argsort(chances.max(1))[:20])


def predict() -> None:
    pd.DataFrame(_model().predict_proba(read("new")[0])).round(6).to_csv("script_answers.csv")


def predict_in_blocks() -> None:
    model = _model()
    with Path("script_answers.csv").open("w") as file:
        for rows in pd.read_csv("long.csv", chunksize=_BLOCK):
            chances = model.predict_proba(_columns(rows))
            pd.DataFrame(chances).round(6).to_csv(file, header=False)


def accuracy() -> float:
    rows, labels = read("new")
    return float(np.mean(_model().predict(rows) == labels))


def evaluate() -> None:
    print(accuracy())


def _numbers(name: str) -> np.ndarray:
    numbers = read(name)[0].select_dtypes("number")
    return numbers.fillna(numbers.mean()).to_numpy(float)


def monitor() -> None:
    from scipy.stats import ks_2samp

    print(ks_2samp(_numbers("mine"), _numbers("new"), method="asymp").pvalue.min())


def embed() -> None:
    np.save("script_features.npy", _numbers("new"))


def distance() -> None:
    import ot

    print(ot.emd2([], [], ot.dist(_numbers("mine"), _numbers("source_a"), "euclidean"), 10**8))


def regress() -> None:
    ours = _numbers("mine")
    for theirs in map(_numbers, _sources()):
        slopes = np.linalg.lstsq(theirs[:, 1:], theirs[:, 0])[0]
        print(np.mean((ours[:, 1:] @ slopes - ours[:, 0]) ** 2))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
