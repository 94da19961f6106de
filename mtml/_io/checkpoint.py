"""The state of a running fit, on disk.

A resumed fit prepares its objective again, from data and settings that the file vouches for.
"""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

from sklearn.utils import check_random_state

from .._types import Array, FilePath, Seed
from .._warnings import warn
from .archive import read_archive, write_archive
from .checks import Sizes, floats, history, require
from .drafts import check_target


@dataclass(frozen=True)
class State:
    """Where a fit stands."""

    x: Array  # (n_parameters,)
    stage: int  # how many times the target neighbours have been chosen again
    stage_start: Array  # (n_parameters,) the point at which they last were
    history: dict[str, Array]  # each (n_iter + 1,)
    solver: dict[str, Array]  # what the solver has learned from its steps


class KeptPath(str):
    """A checkpoint that is left with its fit's last state, as that is part of a longer job."""


class Checkpoint:
    """The file of one fit. ``saved`` is the state that it held when the fit began, if any."""

    def __init__(
        self, path: object, seconds: float, random_state: Seed, settings: dict[str, str]
    ) -> None:
        if not isinstance(path, str | os.PathLike):
            raise ValueError(f"checkpoint must be a path or None; got {path!r}.")
        self.path = check_target(path)
        self.seconds = seconds
        if isinstance(random_state, Integral):
            self.seed: int = int(random_state)
        else:
            self.seed = int(check_random_state(random_state).randint(2**31))
        self.saved: State | None = None
        self._settings = settings
        self._is_kept = isinstance(path, KeptPath)
        self._latest: Callable[[], State] | None = None
        self._has_failed = False
        self._fingerprint: str | None = None
        self._written = time.monotonic()
        if self.path.exists():
            self._check_settings(self._read())

    def _read(self) -> dict[str, str]:
        """Take the file's state, seed and fingerprint, and return its settings."""
        version, content, arrays = read_archive(self.path, "checkpoint")
        try:
            self.seed = int(content["seed"])
            self.saved = State(
                arrays["x"],
                int(content["stage"]),
                arrays["stage_start"],
                _with_prefix(arrays, "history."),
                _with_prefix(arrays, "method."),
            )
            _verify(self.saved)
            if version == 1:
                return {}
            self._fingerprint = str(content["fingerprint"])
            return dict(content["settings"])
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(
                f"{self.path} is not a valid mtml checkpoint ({error!r}). Delete it and fit again."
            ) from error

    def _check_settings(self, saved: dict[str, str]) -> None:
        # A parameter that only one of the two releases has cannot be compared.
        changes = [
            f"{name} was {value} and is {self._settings[name]}"
            for name, value in saved.items()
            if self._settings.get(name, value) != value
        ]
        if changes:
            raise self.mismatch(changes[0])

    def check_data(self, fingerprint: str) -> None:
        """Refuse other data than the file's, and remember these for later writes."""
        if self._fingerprint not in (None, fingerprint):
            raise self.mismatch("its rows, labels or weights differ")
        if self.saved is not None and self._fingerprint is None:
            warn(
                f"{self.path} is a checkpoint of format 1, whose data and settings cannot be "
                "verified. If it is from another fit, delete it and fit again."
            )
        self._fingerprint = fingerprint

    def mismatch(self, cause: str) -> ValueError:
        return ValueError(
            f"{self.path} belongs to a fit with other data or settings: {cause}. Pass the same "
            "ones to resume it, or delete it to start afresh."
        )

    def take(self) -> State | None:
        """``saved``, once."""
        saved = self.saved
        self.saved = None
        return saved

    def offer(self, state: Callable[[], State]) -> None:
        """Write the state if a write is due."""
        self._latest = state
        if time.monotonic() - self._written >= self.seconds:
            self._try_to_write(state())

    def finish(self) -> None:
        if not self._is_kept:
            discard(self.path)
        elif self._latest is not None:
            self._try_to_write(self._latest())

    def _try_to_write(self, state: State) -> None:
        try:
            self._write(state)
        except (OSError, ValueError) as error:  # the latter if its directory has gone
            if not self._has_failed:
                warn(
                    f"Could not write the checkpoint {self.path} ({error}). The fit goes on and "
                    "tries again, but if it is killed, its latest steps are lost."
                )
            self._has_failed = True
        self._written = time.monotonic()

    def _write(self, state: State) -> None:
        content = {
            "seed": self.seed,
            "stage": state.stage,
            "settings": self._settings,
            "fingerprint": self._fingerprint,
        }
        arrays = {"x": state.x, "stage_start": state.stage_start}
        arrays |= {f"history.{name}": values for name, values in state.history.items()}
        arrays |= {f"method.{name}": values for name, values in state.solver.items()}
        write_archive(self.path, "checkpoint", content, arrays)


def discard(path: FilePath) -> None:
    """Remove the checkpoint of a fit that has ended. That fit must not be lost over it."""
    try:
        Path(path).unlink(missing_ok=True)
    except OSError as error:
        warn(f"Could not remove the checkpoint {path} ({error}). Delete it before the next fit.")


def _with_prefix(arrays: dict[str, Array], prefix: str) -> dict[str, Array]:
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def _verify(state: State) -> None:
    sizes = Sizes()
    floats("n_parameters")(state.x, sizes)
    floats("n_parameters")(state.stage_start, sizes)
    history(state.history, sizes)
    require({"objective", "seconds"} <= set(state.history), "its history is incomplete")
    require(state.stage >= 0, "its stage is negative")
    for values in state.solver.values():
        if values.size:
            floats(*(("n_steps", "n_parameters") if values.ndim else ()))(values, sizes)
