"""What a user sees of a running fit: its history, the progress bar and the callback."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from tqdm import tqdm

from .._types import Array


@dataclass(frozen=True)
class Iteration:
    """The record that a ``callback`` receives after each iteration. It may gain fields.

    Attributes
    ----------
    n_iter : int
        Iterations done.
    objective : float
        The value being minimised.
    seconds : float
        Time since ``fit`` began.
    parameters : ndarray of shape (n_parameters,)
        A read-only view of the free parameters, as one vector.
    """

    n_iter: int
    objective: float
    seconds: float
    parameters: Array


Callback: TypeAlias = Callable[[Iteration], object]


class Monitor:
    """Observes the start and each iteration of one fit."""

    def __init__(self, callback: Callback | None = None) -> None:
        if callback is not None and not callable(callback):
            raise ValueError(f"callback must be a function or None; got {callback!r}.")
        self._callback = callback
        self._began = time.perf_counter()
        self._records: dict[str, list[float]] = {"objective": [], "seconds": []}
        self._bar: tqdm | None = None
        self.constants: dict[str, float] = {}  # further series, and what each records for now

    def show_bar(self, name: str, max_iter: int) -> None:
        self._bar = tqdm(desc=name, total=max_iter)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    @property
    def n_records(self) -> int:
        return len(self._records["objective"])

    @property
    def n_iter(self) -> int:
        return max(self.n_records - 1, 0)

    def history(self) -> dict[str, Array]:
        """Each series, of shape (n_iter + 1,)."""
        return {name: np.array(values) for name, values in self._records.items()}

    def continue_from(self, history: dict[str, Array]) -> None:
        """Take over an earlier history. Its last record is left for the solver to make again."""
        self._records = {name: values[:-1].tolist() for name, values in history.items()}
        self._began -= history["seconds"][-1]

    def record(self, objective: float, **others: float) -> None:
        seconds = time.perf_counter() - self._began
        values = {"objective": objective, "seconds": seconds, **self.constants, **others}
        for name, value in values.items():
            self._records.setdefault(name, []).append(value)
        if self._bar is not None:
            self._bar.set_postfix(objective=f"{objective:.6g}", refresh=False)
            self._bar.update(self.n_iter - self._bar.n)

    def correct_last(self, objective: float) -> None:
        """Put the exact value in the place of an estimate."""
        for name, value in {"objective": objective, **self.constants}.items():
            self._records[name][-1] = value

    def asks_to_stop(self, x: Array) -> bool:
        """Show the callback the last record, which was made at x, of shape (n_parameters,)."""
        if self._callback is None or self.n_iter == 0:
            return False
        parameters = x.view()
        parameters.flags.writeable = False
        objective = self._records["objective"][-1]
        seconds = self._records["seconds"][-1]
        answer = self._callback(Iteration(self.n_iter, objective, seconds, parameters))
        return isinstance(answer, bool | np.bool_) and bool(answer)
