"""Runs every entrant on every fold: here or, where that pays, in worker processes."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from sklearn.utils.parallel import Parallel, delayed
from tqdm import tqdm

from .._data.dataset import Dataset
from .._data.outliers import counting_rows
from .._types import Array
from .._warnings import gathered_warnings, warn
from .entrants import Answers, Entrant, Part, transformed

# Workers must save this many seconds, which is about what it takes them to start.
STARTING_SECONDS = 2.5

Split: TypeAlias = tuple[Array, Array]


@dataclass(frozen=True)
class Folds:
    """``front`` holds the pipeline's earlier steps, which are fitted once in each fold."""

    front: list[Any]
    entrants: dict[str, Entrant]
    whole: Part
    data: Dataset

    def answers(self, splits: list[Split], n_workers: int, verbose: bool) -> dict[str, Answers]:
        """Each entrant's answers for the test rows, split after split."""
        with gathered_warnings():
            running = self._each(splits, n_workers)
            folds = list(tqdm(running, desc="compare", total=len(splits), disable=not verbose))
        return {name: Answers.joined([fold[name] for fold in folds]) for name in self.entrants}

    def _each(self, splits: list[Split], n_workers: int) -> Iterator[dict[str, Answers]]:
        first, *others = splits
        began = time.perf_counter()
        yield self._run(first)
        n_saved = len(others) - -(-len(others) // n_workers)
        if n_saved * (time.perf_counter() - began) <= STARTING_SECONDS:
            yield from map(self._run, others)
            return
        workers = Parallel(min(n_workers, len(others)), return_as="generator")
        for answers, caught in workers(map(delayed(self._run_in_worker), others)):
            for message, category in caught:
                warn(message, category)
            yield answers

    def _run(self, split: Split) -> dict[str, Answers]:
        train, test = split
        with counting_rows(partial(self.data.locate, train)):
            parts = transformed(self.front, self.whole[train], self.whole[test])
            return {name: entrant(*parts) for name, entrant in self.entrants.items()}

    def _run_in_worker(
        self, split: Split
    ) -> tuple[dict[str, Answers], list[tuple[str, type[Warning]]]]:
        with warnings.catch_warnings(record=True, action="always") as caught:
            answers = self._run(split)
        return answers, [(str(own.message), own.category) for own in caught]
