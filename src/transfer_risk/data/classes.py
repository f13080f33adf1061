"""Match classes across domains by name."""

import re
import shlex
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.core.wording import counted, did_you_mean, some_of

UNLABELLED = -1
# Two answers that a person can give in place of a class.
NONE_OF_THESE = "none of these"
SKIPPED = "(skipped)"
NO_CLASS = (NONE_OF_THESE, SKIPPED)
FEW_LABELS, _COMMON = 2, 10  # of a rare class, and of a common one
_SELDOM = 0.1  # of the labels, past which rare classes are the rule
_SIGNS = {"+": " plus", "#": " sharp"}
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}


def plain_spaces(name: str) -> str:
    """Pasted names hold no-break spaces and invisible marks."""
    return re.sub("[\u00a0\u2000-\u200a\u202f]", " ", re.sub("[\u200b\ufeff]", "", name)).strip()


def class_key(name: str) -> str:
    """Return what is left of a name without letter case, width and its accents' encoding."""
    name = name.translate(_FULL_WIDTH)
    return plain_spaces(unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold()))


def category_name(value: object) -> str:
    """A spreadsheet turns the code 007 into 7, and a gap turns it into 7.0."""
    return _category_name(str(value))


@lru_cache(2**14)  # every block of a long table has the same names
def _category_name(text: str) -> str:
    return re.sub(r"^0*(\d+)(\.0)?$", r"\1", class_key(text))


def class_keys(names: Iterable[str]) -> list[str]:
    return [class_key(name) for name in names]


def _plain_name(name: str) -> str:
    return plain_spaces(unicodedata.normalize("NFC", name.translate(_FULL_WIDTH)))


def _spellings(names: Iterable[str]) -> dict[str, list[str]]:
    spellings: dict[str, list[str]] = {}
    for name in sorted({_plain_name(name) for name in names}):
        spellings.setdefault(class_key(name), []).append(name)
    return spellings


def _rename(names: set[str], class_map: Mapping[str, str]) -> dict[str, str]:
    """A key of the map matches in any case, unless the names themselves differ only by case."""
    spellings, loose = _spellings(names), {class_key(old): new for old, new in class_map.items()}
    return {
        name: class_map.get(name)
        or (loose.get(class_key(name), name) if len(spellings[class_key(name)]) == 1 else name)
        for name in names
    }


def merged_classes(
    domain: str, labels: Iterable[str | None], class_map: Mapping[str, str]
) -> Iterator[str]:
    """Warn of names that differ only by case. Single letters that do are surely two classes."""
    renamed = _rename({name for name in set(labels) if name is not None}, class_map)
    for key, names in _spellings(renamed.values()).items():
        if len(names) > 1:
            problem = (
                f"{domain} has the classes {names[0]!r} and {names[1]!r}, which differ only by "
                "letter case"
            )
            rename = shlex.quote(f"{names[0]}=NEW")
            cure = f"rename one with --class-map {rename} (class_map in params.yaml)."
            if len(key) == 1:
                raise InputError(f"{problem}, and would be merged. To go on, {cure}")
            yield f"{problem}, and are merged. To keep them apart, {cure}"


def unused_renames(class_map: Mapping[str, str], names: Iterable[str]) -> Iterator[str]:
    """Refuse a rename that looks mistyped, and warn of any other that matches no class."""
    known = {class_key(name): name for name in names}
    for old in class_map:
        if known and class_key(old) not in known:
            problem = f"The class map renames {old!r}, which is no class of this data."
            others = [name for key, name in known.items() if key != class_key(class_map[old])]
            if hint := did_you_mean(old, others):
                raise InputError(problem + hint)
            yield f"{problem} Check its spelling."


def encode_labels(
    names: Sequence[str | None], class_map: Mapping[str, str] | None = None
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return label numbers, and the classes in the order of their keys.

    Domains with the same classes therefore number them alike.
    """
    renamed = _rename({name for name in set(names) if name is not None}, class_map or {})
    spellings = _spellings(renamed.values())
    places = {key: place for place, key in enumerate(sorted(spellings))}
    numbers = {name: places[class_key(new)] for name, new in renamed.items()}
    labels = [UNLABELLED if name is None else numbers[name] for name in names]
    return np.array(labels, dtype=np.int64), tuple(spellings[key][-1] for key in places)


def positions(names: Sequence[str], among: Sequence[str]) -> np.ndarray:
    """Return the place of each class among other classes, and -1 where it has none."""
    places = {key: place for place, key in enumerate(class_keys(among))}
    return np.array([places.get(key, -1) for key in class_keys(names)], dtype=np.int64)


def place_of_class(name: str, classes: Sequence[str], flag: str = "--positive") -> int:
    """Return the place of the class that a flag names."""
    [place] = positions([name], classes)
    if place < 0:
        raise InputError(f"{flag} names {name!r}. Choose it from {some_of(list(classes))}.")
    return int(place)


def same_classes(first: Sequence[str], second: Sequence[str]) -> bool:
    return class_keys(first) == class_keys(second)


def _lacking(names: Sequence[str], others: Sequence[str]) -> list[str]:
    known = set(class_keys(others))
    return [name for name in names if class_key(name) not in known]


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", class_key(name))


def class_differences(
    source: str, source_classes: Sequence[str], target: str, target_classes: Sequence[str]
) -> Iterator[str]:
    """Warn of the classes that one side lacks, and of names that may mean the same class."""
    missing = _lacking(target_classes, source_classes)
    extra = _lacking(source_classes, target_classes)
    if missing:
        yield f"{source} lacks {counted(len(missing), 'class')} of {target}: {some_of(missing)}."
    if extra:
        yield (
            f"{target} lacks {counted(len(extra), 'class')} of {source}: {some_of(extra)}. If they "
            "only have no label yet, add --keep-source-classes (plan.keep_source_classes in "
            "params.yaml)."
        )
    candidates = {_letters(name): name for name in missing}
    for name in extra:
        for near in get_close_matches(_letters(name), candidates, n=1, cutoff=0.85):
            yield (
                f"{name!r} in {source} may be {candidates[near]!r} in {target}. If so, map one "
                "name to the other with --class-map OLD=NEW (class_map in params.yaml)."
            )


def class_descriptions(classes: Sequence[str], given: Mapping[str, str]) -> list[str] | None:
    """Return the words for each class, or None if two would be described alike."""
    described = {class_key(name): words for name, words in given.items()}
    for name in given:
        if class_key(name) not in class_keys(classes):
            raise InputError(
                f"There is a description of {name!r}, which is no class of this data."
                f"{did_you_mean(name, classes)} Check --describe (plan.describe in params.yaml)."
            )
    texts = [described.get(class_key(name), name.replace("_", " ")).lower() for name in classes]
    # The tokeniser drops punctuation, which would make one name of c, c++ and c#.
    texts = [re.sub("[+#]", lambda sign: _SIGNS[sign[0]], text).strip() for text in texts]
    return texts if len(set(map(_letters, texts))) == len(texts) else None


def are_stray(counts: np.ndarray) -> np.ndarray:
    """Mark the classes with very few labels, if those are seldom and the other classes common.

    Such a class is often a slip, and must not set what is usual for a class.
    """
    rare, common = (counts > 0) & (counts <= FEW_LABELS), counts[counts > FEW_LABELS]
    are_seldom = counts[rare].sum() <= max(_SELDOM * counts.sum(), FEW_LABELS)
    return rare & bool(are_seldom and len(common) > 1 and np.median(common) >= _COMMON)


def class_weights(counts: np.ndarray) -> np.ndarray:
    """Return a weight for each class's labels, so that one with very many does not drown others."""
    some = counts[(counts > 0) & ~are_stray(counts)]
    usual = np.quantile(some, 0.5, method="lower") if len(some) else 1
    return np.minimum(1, 2 * usual / counts.clip(1))
