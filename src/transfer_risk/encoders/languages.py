"""Tell from an encoder's tokeniser, without torch, whether it can read some texts."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from transfer_risk.encoders.encoder import Backbone, text_folder

MOST_TOKENS = 4096  # of a text, which is encoded in parts
_LONGEST_TOKEN = 12  # letters, on average over a text
_MOST_TEXTS = 200
_LETTERS = 500  # of a text, that show its language
_NO_WORDS = re.compile(
    r"\b(\w+://|www\.)[!-~]+|[\w.+-]*@[\w.-]+|#[A-Za-z]\w*|\b[\w.-]+\.[a-z]{2,4}/[!-~]*"
)
_MOST_PIECES = 1.45  # for each word, which is about 1.2 in English and 1.6 or more in others
_FOREIGN_PIECES = 1.6
_MOST_FOREIGN = 0.12  # of the texts, since names and slang are cut into many pieces too
_UNKNOWN = ("[UNK]", "<unk>")


def tokeniser_file(backbone: Backbone) -> bytes:
    if backbone.tensors is not None:
        return backbone.tensors.get("tokenizer.json", np.empty(0)).tobytes()
    file = text_folder(backbone) / "tokenizer.json"
    return file.read_bytes() if file.is_file() else b""


@lru_cache(maxsize=3)
def tokeniser_of(backbone: Backbone) -> Any:
    from tokenizers import Tokenizer

    content = tokeniser_file(backbone)
    tokeniser = Tokenizer.from_buffer(content) if content else None
    if tokeniser:
        tokeniser.no_padding()
        tokeniser.no_truncation()
    return tokeniser


def _some(texts: Sequence[str]) -> list[str]:
    """Links, addresses and handles are in no language."""
    some = texts[:: 1 + len(texts) // _MOST_TEXTS]
    return [_NO_WORDS.sub(" ", text[: 4 * _LETTERS])[:_LETTERS] for text in some]


def are_cut(backbone: Backbone, texts: Sequence[str]) -> int:
    """Return how many of the texts have more than MOST_TOKENS."""
    long = [text[: _LONGEST_TOKEN * MOST_TOKENS] for text in texts if len(text) > MOST_TOKENS]
    if not long or (tokeniser := tokeniser_of(backbone)) is None:
        return 0
    return sum(len(tokens) > MOST_TOKENS for tokens in tokeniser.encode_batch(long))


def unreadable(backbone: Backbone, texts: Sequence[str]) -> tuple[float, str]:
    """Return the share of the texts that are mostly unknown tokens, and one of them."""
    tokeniser, some, found = tokeniser_of(backbone), _some(texts), []
    if tokeniser is None:
        return 0.0, ""
    unknown = set(map(tokeniser.token_to_id, _UNKNOWN))
    for text in some:
        tokens = tokeniser.encode(text, add_special_tokens=False)
        spans = zip(tokens.ids, tokens.offsets, strict=True)
        if 2 * sum(end - start for n, (start, end) in spans if n in unknown) > len(text):
            found.append(text)
    return len(found) / len(some), next(iter(found), "")


def is_english(backbone: Backbone, texts: Sequence[str]) -> bool:
    """An English tokeniser cuts the words of other languages into more pieces."""
    words = re.findall(r"[^\W\d_]+", " ".join(_some(texts)))
    letters = "".join(words)
    if (
        len(letters.encode("ascii", "ignore")) < 0.9 * len(letters)
        or unreadable(backbone, texts)[0] > 0.05
    ):
        return False
    texts_words = [re.findall(r"[^\W\d_]+", text) for text in _some(texts)]
    pieces = [
        sum(map(len, tokeniser_of(backbone).encode_batch(one, add_special_tokens=False)))
        for one in texts_words
    ]
    # A mean over all texts would hide a second language that only some of them are in.
    foreign = [
        n > _FOREIGN_PIECES * len(one)
        for n, one in zip(pieces, texts_words, strict=True)
        if len(one) > 4
    ]
    return sum(pieces) <= _MOST_PIECES * len(words) and sum(foreign) <= _MOST_FOREIGN * len(foreign)
