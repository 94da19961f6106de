"""Runs every candidate on every fold: here or, where that pays, in worker processes."""

import time
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from sklearn.utils.parallel import Parallel, delayed
from tqdm import tqdm

from .._data.dataset import Dataset
from .._data.outliers import counting_rows
from .._data.subjects import Subjects
from .._splits.splits import Split
from .._warnings import gathered_warnings, warn
from .fitting import Candidate, Fold, Predictions, transformed

# Workers must save this many seconds, which is about what it takes them to start.
STARTING_SECONDS = 2.5


@dataclass(frozen=True)
class Runner:
    """``front`` holds the pipeline's earlier steps, which are fitted once in each fold."""

    front: list[Any]
    candidates: dict[str, Candidate]
    data: Dataset
    params: Mapping[str, Any]
    subjects: Subjects | None = None  # if there are aligned rows

    def predictions(
        self, splits: list[Split], n_workers: int, verbose: bool
    ) -> dict[str, Predictions]:
        """Each candidate's predictions for the test rows, split after split."""
        with gathered_warnings():
            running = self._each(splits, n_workers)
            folds = list(tqdm(running, desc="compare", total=len(splits), disable=not verbose))
        return {
            name: Predictions.joined([fold[name] for fold in folds]) for name in self.candidates
        }

    def _each(self, splits: list[Split], n_workers: int) -> Iterator[dict[str, Predictions]]:
        first, *others = splits
        began = time.perf_counter()
        yield self._run(first)
        n_saved = len(others) - -(-len(others) // n_workers)
        if n_saved * (time.perf_counter() - began) <= STARTING_SECONDS:
            yield from map(self._run, others)
            return
        workers = Parallel(min(n_workers, len(others)), return_as="generator")
        for predictions, caught in workers(map(delayed(self._run_in_worker), others)):
            for message, category in caught:
                warn(message, category)
            yield predictions

    def _run(self, split: Split) -> dict[str, Predictions]:
        train, test = split
        params = dict(self.params)
        if self.subjects is not None:
            held_out = self.subjects.of_rows(self.data)[test]
            params["unlabeled"] = self.subjects.aligned_without(held_out)
        with counting_rows(partial(self.data.locate, train)):
            fold = Fold(self.data.take(train), self.data.take(test), params)
            fold = transformed(self.front, fold)
            return {name: candidate(fold) for name, candidate in self.candidates.items()}

    def _run_in_worker(
        self, split: Split
    ) -> tuple[dict[str, Predictions], list[tuple[str, type[Warning]]]]:
        with warnings.catch_warnings(record=True, action="always") as caught:
            predictions = self._run(split)
        return predictions, [(str(warning.message), warning.category) for warning in caught]
