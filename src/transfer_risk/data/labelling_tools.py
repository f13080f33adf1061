"""The exports of Label Studio and Prodigy, as plain rows."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

# The columns that Label Studio adds to its short exports. Any others hold data or answers.
STUDIO_COLUMNS = {"annotator", "annotationid", "createdat", "updatedat", "leadtime", "agreement"}
STUDIO_ADDRESS = re.compile(r"/data/(upload|local-files)/\S+")


def choices_in(value: dict[str, Any]) -> list[str]:
    """Return the classes of one Label Studio answer. A taxonomy's levels are joined."""
    paths = [" > ".join(levels) for levels in value.get("taxonomy", ())]
    return [*value.get("choices", ()), *paths]


def _studio_row(task: dict[str, Any]) -> dict[str, Any]:
    answers: dict[str, set[str]] = {}
    for annotation in task.get("annotations") or ():
        for result in () if annotation.get("was_cancelled") else annotation["result"]:
            if choices := choices_in(result.get("value", {})):
                answers.setdefault(result.get("from_name", "label"), set()).update(choices)
    return {"data": task["data"], "answers": {key: sorted(one) for key, one in answers.items()}}


def studio_rows(tasks: list[dict[str, Any]]) -> tuple[list[dict[str, Any]], list[str]]:
    """Return a row for each task of a full export, and the names of the questions."""
    rows = [_studio_row(task) for task in tasks]
    questions = sorted({question for row in rows for question in row["answers"]})
    if len(questions) == 1:  # an answer replaces a label that was imported with the task
        for row in rows:
            if row["answers"]:
                row["answers"]["label"] = row["answers"][questions[0]]
    return [row["data"] | row["answers"] for row in rows], questions


def prodigy_row(row: dict[str, Any]) -> dict[str, Any]:
    """Only an accepted label counts. Any other object is left as it is."""
    if row.get("answer") not in ("accept", "reject", "ignore"):
        return row
    label = row.get("accept", row.get("label"))
    return row | {"label": label if row["answer"] == "accept" else None}


def file_name(cell: str, folder: Path) -> str:
    """Return the file behind a Label Studio address. An upload is stored as HASH-NAME."""
    if not STUDIO_ADDRESS.fullmatch(cell):
        return cell
    address = urlsplit(cell)
    if local := parse_qs(address.query).get("d"):
        return local[0]
    stored = unquote(Path(address.path).name)
    places = (folder, folder / Path(address.path).parent.relative_to("/data"))
    kept = [place / stored for place in places if (place / stored).is_file()]
    return kept[0].relative_to(folder).as_posix() if kept else re.sub(r"^[0-9a-f]{8}-", "", stored)
