"""What a user sees of a running fit: the callback, the progress bar, history and checkpoints."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from tqdm import tqdm

from .._io.checkpoint import Checkpoint, State
from .._io.fingerprint import describe_settings, digest
from .._solvers.minimize import Expire, always_exact, minimize
from .._solvers.point import Function, Method, Point
from .._types import Array
from .._validation.parameters import check_integer
from .._warnings import warn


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
    parameters : ndarray
        A read-only view of the free parameters, as one vector.
    """

    n_iter: int
    objective: float
    seconds: float
    parameters: Array


class Progress:
    """Records the start and each iteration of one fit, under an estimator's ``params``."""

    def __init__(self, name: str, params: dict[str, Any]) -> None:
        self.name, self.verbose, self.callback = name, params.get("verbose"), params.get("callback")
        if self.callback is not None and not callable(self.callback):
            raise ValueError(f"callback must be a function or None; got {self.callback!r}.")
        self.max_iter = check_integer("max_iter", params["max_iter"], 0)
        seed, self._checkpoint, self._saved = params.get("random_state"), None, None
        if params.get("checkpoint") is not None:
            self._checkpoint = Checkpoint(
                params["checkpoint"],
                params["checkpoint_seconds"],
                seed,
                describe_settings(params | {"estimator": name}),
            )
            seed, self._saved = self._checkpoint.seed, self._checkpoint.saved
        self.random_state = check_random_state(seed)
        self.began = time.perf_counter()
        self.records: dict[str, list[float]] = {"objective": [], "seconds": []}
        self.bar: tqdm | None = None
        self._stage, self._stage_start = 0, np.empty(0)
        self._method_state: Callable[[], dict[str, Array]] = dict

    def __enter__(self) -> Self:
        if self.verbose:
            self.bar = tqdm(desc=self.name, total=self.max_iter)
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        if self.bar is not None:
            self.bar.close()
        if self._checkpoint is not None and failure is None:
            self._checkpoint.path.unlink(missing_ok=True)

    @property
    def n_iter(self) -> int:
        return max(len(self.records["objective"]) - 1, 0)

    def check_data(self, arrays: Iterable[Array | None]) -> None:
        if self._checkpoint is not None:
            self._checkpoint.check_data(digest(arrays))

    def first_stage(self, x: Array) -> tuple[int, Array]:
        """The stage to begin with and its starting point: 0 and x, unless the fit is resumed."""
        if self._checkpoint is None or self._saved is None:
            return 0, x
        if self._saved.x.shape != x.shape:
            raise self._checkpoint.mismatch("it has another number of parameters")
        return self._saved.stage, self._saved.stage_start

    def resume(self, x: Array, method: Method | None = None) -> Array:
        """The point to go on from: x or, once, the checkpoint's, with its history and solver."""
        saved, self._saved = self._saved, None
        self._stage_start = x
        if self._checkpoint is None or saved is None:
            return x
        if saved.x.shape != x.shape:
            raise self._checkpoint.mismatch("it has another number of parameters")
        self._stage_start = saved.stage_start
        # The last record is made again by the solver's first evaluation.
        self.records = {name: values[:-1].tolist() for name, values in saved.history.items()}
        self.began -= saved.history["seconds"][-1]
        if method is not None:
            method.restore(saved.solver)
        return saved.x

    def record(self, parameters: Array, objective: float, **others: float) -> bool:
        """Note one point; returns whether the callback asks to stop."""
        seconds = time.perf_counter() - self.began
        for name, value in {"objective": objective, "seconds": seconds, **others}.items():
            self.records.setdefault(name, []).append(value)
        if self._checkpoint is not None and self._checkpoint.is_due:
            stage = self._stage, self._stage_start
            self._checkpoint.write(State(parameters, *stage, self.history(), self._method_state()))
        if self.bar is not None:
            self.bar.set_postfix(objective=f"{objective:.6g}", refresh=False)
            self.bar.update(self.n_iter - self.bar.n)
        if self.callback is None or self.n_iter == 0:
            return False
        view = parameters.view()
        view.flags.writeable = False
        answer = self.callback(Iteration(self.n_iter, objective, seconds, view))
        return isinstance(answer, bool | np.bool_) and bool(answer)

    def minimize(
        self,
        function: Function,
        x: Array,
        method: Method,
        tol: float,
        expire: Expire = always_exact,
        stage: int = 0,
    ) -> tuple[Array, bool]:
        """Run ``method`` for the iterations left. Returns its last point, and if it converged."""
        self._stage, self._method_state = stage, method.state
        # A later stage starts where the last one ended, which is no new iteration.
        is_repeat = bool(self.records["objective"])
        x = self.resume(x, method)

        def observe(point: Point) -> bool:
            nonlocal is_repeat
            skip, is_repeat = is_repeat, False
            return not skip and self.record(point.x, point.value)

        n_left = self.max_iter - len(self.records["objective"]) + is_repeat
        # A step that overflows is refused by the line search, so it needs no warning.
        with np.errstate(over="ignore", invalid="ignore"):
            result = minimize(function, x, method, n_left, tol, observe, expire)
        self.records["objective"][-1] = result.point.value
        if result.status == "max_iter":
            self.warn_unconverged()
        return result.point.x, result.status == "converged"

    def history(self) -> dict[str, Array]:
        return {name: np.array(values) for name, values in self.records.items()}

    def warn_unconverged(self) -> None:
        warn(
            f"{self.name} stopped at max_iter={self.max_iter} before it converged. "
            "Raise max_iter or tol.",
            ConvergenceWarning,
        )
