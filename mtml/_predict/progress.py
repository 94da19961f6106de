"""The progress bar of a predictor's fit, whose number of steps is not known beforehand."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm


@contextmanager
def ticking(name: str, verbose: bool) -> Iterator[Callable[[str], None]]:
    """It gives a function that counts a step, and shows its title."""
    with tqdm(desc=name, unit=" steps", disable=not verbose) as bar:

        def tick(title: str) -> None:
            bar.set_postfix_str(title, refresh=False)
            bar.update()

        yield tick
