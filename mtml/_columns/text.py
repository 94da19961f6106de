"""Free text, by latent semantic analysis: TF-IDF of words and of character n-grams, then an SVD."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from .._io import checks
from .._io.state import Field, saved
from .._kernels.batches import batches
from .._threads import serial_blas
from .._types import Array
from .column import FEW_VALUES, Column, Kind
from .spelling import MISSING_MARKERS, loose

N_COMPONENTS = 64  # see bench/columns.py
PHRASE_WORDS = 3  # values this long share words with others, even if each is repeated
# These bound the time of a fit and the size of a model.
MOST_TERMS = 4000  # of each analyzer
MOST_CHARACTERS = 5000  # read of one text
FITTED_CHARACTERS = 2_000_000
BATCH_TEXTS = 2000
ANALYZERS: tuple[dict[str, Any], ...] = (
    {"analyzer": "word", "ngram_range": (1, 2), "token_pattern": r"\w+|[^\w\s]"},
    {"analyzer": "char_wb", "ngram_range": (3, 4)},
)


@saved(
    "mtml.columns.Text",
    terms=Field("terms", checks.listing(checks.listing(checks.instance(str)))),
    idf=Field("idf", checks.floats("n_terms")),
    components=Field("components", checks.floats("n_terms", "n_components")),
)
@dataclass(frozen=True)
class Text(Kind):
    terms: list[list[str]]  # of each analyzer
    idf: Array  # (n_terms,)
    components: Array  # (n_terms, n_components) float32

    name = "text"
    _derived = ("_counters",)

    @classmethod
    def detect(cls, column: Column) -> bool:
        if column.is_categorical or len(counts := column.counts) <= FEW_VALUES:
            return False
        n_words = sum(len(str(value).split()) for value in counts)
        return 2 * len(counts) > sum(counts.values()) or n_words >= PHRASE_WORDS * len(counts)

    @classmethod
    def fit(cls, column: Column) -> Kind:
        # Sorted and distinct, so that neither the rows' order nor duplicates change anything.
        texts = sorted(set(map(_text, column.counts)))
        texts = texts[:: 1 + sum(map(len, texts)) // FITTED_CHARACTERS]
        terms = []
        counts = []
        for analyzer in ANALYZERS:
            counter = CountVectorizer(**analyzer)
            found = counter.fit_transform(texts)
            frequencies = np.bincount(found.indices)
            # A term of one text says nothing of any other.
            n_shared = np.count_nonzero(frequencies > 1) or len(frequencies)
            kept = np.argsort(-frequencies, kind="stable")[: min(n_shared, MOST_TERMS)]
            terms.append(counter.get_feature_names_out()[kept].tolist())
            counts.append(found[:, kept])
        idf = 1 + np.log((1 + len(texts)) / (1 + np.bincount(sparse.hstack(counts, "csr").indices)))
        weighted = _tf_idf(counts, idf)
        with serial_blas():
            _, sizes, axes = randomized_svd(weighted, N_COMPONENTS, n_iter=5, random_state=0)
        return cls(terms, idf, axes[sizes > 1e-6 * sizes[0]].T.astype(np.float32, order="C"))

    def _verify_saved(self) -> None:
        sizes = [len(set(own)) for own in self.terms]
        is_sound = len(sizes) == len(ANALYZERS) and all(sizes) and sum(sizes) == len(self.idf)
        checks.require(is_sound and sizes == list(map(len, self.terms)), "has odd terms")

    @property
    def roles(self) -> dict[str, str]:
        return {f"topic {at}": "vector" for at in range(self.components.shape[1])}

    @cached_property
    def _counters(self) -> list[CountVectorizer]:
        pairs = zip(ANALYZERS, self.terms, strict=True)
        return [CountVectorizer(**analyzer, vocabulary=own).fit([]) for analyzer, own in pairs]

    def cells(self, column: Column) -> Array:
        distinct, codes = column.factorized
        vectors = np.full((len(distinct) + 1, self.components.shape[1]), np.nan)
        for first, stop in batches(len(distinct), BATCH_TEXTS):
            texts = list(map(_text, distinct[first:stop]))
            counts = [counter.transform(texts) for counter in self._counters]
            vectors[first:stop] = _tf_idf(counts, self.idf).astype(np.float32) @ self.components
        vectors[[at for at, value in enumerate(distinct) if value in MISSING_MARKERS]] = np.nan
        return vectors[codes]


def _text(value: Any) -> str:
    return loose(value)[:MOST_CHARACTERS] or "?"


def _tf_idf(counts: list[Any], idf: Array) -> Any:
    """(n_texts, n_terms), from each analyzer's counts. Each analyzer's part has unit length."""
    parts = []
    idfs = np.split(idf, np.cumsum([own.shape[1] for own in counts])[:-1])
    for own, weights in zip(counts, idfs, strict=True):
        part = own.astype(float)
        part.data = (1 + np.log(part.data)) * weights[part.indices]
        parts.append(normalize(part, copy=False))
    return sparse.hstack(parts, "csr")
