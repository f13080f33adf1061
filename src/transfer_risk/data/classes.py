"""Match classes across domains by name."""

import logging
import re
import unicodedata
from collections.abc import Mapping, Sequence
from difflib import get_close_matches

import numpy as np

log = logging.getLogger(__name__)

UNLABELLED = -1


def class_key(name: str) -> str:
    """Return what is left of a name without letter case and Unicode form."""
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", name).casefold()).strip()


def class_keys(names: Sequence[str]) -> list[str]:
    return [class_key(name) for name in names]


def encode_labels(
    names: Sequence[str | None], class_map: Mapping[str, str] | None = None
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return label numbers, and the classes in the order of their keys.

    Domains with the same classes therefore number them alike.
    """
    renames = {class_key(old): new for old, new in (class_map or {}).items()}
    renamed = {name: renames.get(class_key(name), name) for name in set(names) if name is not None}
    spellings = {class_key(name): name for name in sorted(renamed.values())}
    keys = sorted(spellings)
    numbers = {name: keys.index(class_key(new)) for name, new in renamed.items()}
    labels = [UNLABELLED if name is None else numbers[name] for name in names]
    classes = tuple(unicodedata.normalize("NFC", spellings[key]) for key in keys)
    return np.array(labels, dtype=np.int64), classes


def same_classes(first: Sequence[str], second: Sequence[str]) -> bool:
    return class_keys(first) == class_keys(second)


def _lacking(names: Sequence[str], others: Sequence[str]) -> list[str]:
    known = set(class_keys(others))
    return [name for name in names if class_key(name) not in known]


def _some(names: list[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", class_key(name))


def report_class_differences(
    source: str, source_classes: Sequence[str], target: str, target_classes: Sequence[str]
) -> None:
    """Warn of the classes that one side lacks, and of names that may mean the same class."""
    missing = _lacking(target_classes, source_classes)
    extra = _lacking(source_classes, target_classes)
    if missing:
        log.warning(
            "%s lacks %d class(es) of %s: %s.", source, len(missing), target, _some(missing)
        )
    if extra:
        log.warning("%s lacks %d class(es) of %s: %s.", target, len(extra), source, _some(extra))
    candidates = {_letters(name): name for name in missing}
    for name in extra:
        for near in get_close_matches(_letters(name), candidates, n=1, cutoff=0.85):
            log.warning(
                "%r in %s may be %r in %s. If so, map one name to the other with "
                "--class-map OLD=NEW (class_map in params.yaml).",
                *(name, source, candidates[near], target),
            )
