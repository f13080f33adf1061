"""An encoder that a model learns for itself: a score for each class, from the words of a text.

A term is a token or a pair of neighbouring tokens. They come from a sentence encoder's tokeniser,
which splits any script, and whose numbers an exported model takes already.
"""

import zlib
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from transfer_risk.core.arrays import TINY
from transfer_risk.core.graph import Graph
from transfer_risk.encoders.encoder import WORDS, Backbone, Encoder, text_prefix
from transfer_risk.encoders.languages import MOST_TOKENS, tokeniser_file, tokeniser_of

_PAIR = 2**32  # a pair's code is this times one more than its first token, plus its second
_KEPT_TEXTS = 20_000  # whose terms every fold and plan shares


class Terms:
    """Finds the terms of texts, as the sentence encoder would be given them."""

    def __init__(self, packed: bytes, prefix: str) -> None:
        from tokenizers import Tokenizer

        self.packed, self.prefix = packed, prefix
        self._tokeniser = Tokenizer.from_buffer(zlib.decompress(packed))
        self._tokeniser.no_padding()
        self._tokeniser.enable_truncation(MOST_TOKENS)
        added = self._tokeniser.get_added_tokens_decoder()
        self._is_word = np.ones(self._tokeniser.get_vocab_size(), bool)
        self._is_word[[number for number, token in added.items() if token.special]] = False
        self.of = lru_cache(_KEPT_TEXTS)(self._find)

    def _find(self, text: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the code of each of the text's terms, and how often it occurs."""
        tokens = np.array(self._tokeniser.encode(self.prefix + text).ids, np.int64)
        is_word = self._is_word[tokens]
        pairs = _PAIR * (tokens[:-1] + 1) + tokens[1:]
        codes = np.r_[tokens[is_word], pairs[is_word[:-1] & is_word[1:]]]
        return np.unique(codes, return_counts=True)

    def listed(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the text, the code and the count, for each term of each text."""
        codes, counts = zip(*map(self.of, texts), strict=True)
        rows = np.repeat(np.arange(len(texts)), list(map(len, codes)))
        return rows, np.concatenate(codes), np.concatenate(counts)

    def weighted(self, texts: Sequence[str], vocabulary: np.ndarray, rarity: np.ndarray) -> Any:
        """Return sparse TF-IDF rows of length 1, over the sorted codes of the `vocabulary`."""
        from scipy.sparse import csr_array

        rows, codes, counts = self.listed(texts)
        columns = np.searchsorted(vocabulary, codes).clip(max=len(vocabulary) - 1)
        known = vocabulary[columns] == codes
        rows, columns = rows[known], columns[known]
        values = np.log1p(counts[known]) * rarity[columns]
        values /= np.sqrt(np.bincount(rows, values**2, len(texts)))[rows]
        shape = len(texts), len(vocabulary)
        return csr_array((values.astype(np.float32), (rows, columns)), shape)


_terms = lru_cache(maxsize=2)(Terms)


@lru_cache(maxsize=2)
def terms_of(sentences: Backbone) -> Terms | None:
    """Only an encoder with a mark at each end of a text is given the whole of a long one."""
    tokeniser = tokeniser_of(sentences)
    if tokeniser is None or tokeniser.num_special_tokens_to_add(False) != 2:
        return None
    return _terms(zlib.compress(tokeniser_file(sentences), 1), text_prefix(sentences))


def word_encoder(
    sentences: Backbone, vocabulary: np.ndarray, rarity: np.ndarray, weights: np.ndarray
) -> Encoder:
    """`weights` has a row for each term, and a column for each class."""
    terms = terms_of(sentences)
    assert terms is not None
    arguments = {"prefix": terms.prefix, "tokens_of": sentences.key}
    tensors = {
        "tokeniser": np.frombuffer(terms.packed, np.uint8),
        "vocabulary": vocabulary,
        "rarity": rarity.astype(np.float32),
        "weights": weights.astype(np.float32),
    }
    return Encoder(Backbone(WORDS, WORDS, "", arguments=arguments)).learnt(WORDS, tensors)


def word_scores(backbone: Backbone, texts: Sequence[str]) -> np.ndarray:
    tensors = backbone.tensors or {}
    terms = _terms(tensors["tokeniser"].tobytes(), text_prefix(backbone))
    return terms.weighted(texts, tensors["vocabulary"], tensors["rarity"]) @ tensors["weights"]


def word_scores_to_onnx(graph: Graph, backbone: Backbone, tokens: str) -> str:
    tensors = backbone.tensors or {}
    firsts, seconds = np.divmod(tensors["vocabulary"], _PAIR)
    singles, pairs = seconds[firsts == 0], np.c_[firsts - 1, seconds][firsts > 0]
    counts = graph(
        "TfIdfVectorizer",
        tokens,
        mode="TF",
        min_gram_length=1,
        max_gram_length=2,
        max_skip_count=0,
        pool_int64s=np.r_[singles, pairs.ravel()].tolist(),
        ngram_counts=[0, len(singles)],
        ngram_indexes=list(range(len(firsts))),
    )
    values = graph("Mul", graph("Log", graph("Add", counts, 1.0)), tensors["rarity"])
    lengths = graph("Max", graph("ReduceL2", values, [1]), TINY)
    return graph("MatMul", graph("Div", values, lengths), tensors["weights"])
