"""Which spellings are one class label, and which mean that a row has none."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from .spelling import MISSING_MARKERS, NUMBER, is_gap, label_key, plain, truth

# The other markers may be names: NA is a region, and "." a part of speech.
NO_LABEL = MISSING_MARKERS - {"NA", "NAN", "null", "."} | {""}
SHORT = 2  # letters, up to which case may carry meaning, as in the genotypes AA and Aa
STRAY_ROWS = 2
STRAY_SHARE = 0.2


def usual_spellings(counts: Mapping[str, int], known: Sequence[str] = ()) -> dict[str, str | None]:
    """For each word, the commonest spelling of its label, or None if it marks a missing one.

    ``counts`` has the rows of each word. The ``known`` labels of a fit keep their spellings.
    """
    missing = _missing([*counts, *known]) - set(known)
    words = sorted(set(counts) - missing - set(known), key=lambda word: (-counts[word], word))
    words = [*known, *words]
    are_answers = all(truth(word) is not None for word in words)
    groups = defaultdict(list)
    for word in words:
        groups[truth(word) if are_answers else label_key(word)].append(word)
    cased = [group for group in groups.values() if len(set(map(plain, group))) > 1]
    is_cased = not (are_answers or set(groups) <= {"m", "f"}) and any(
        _is_deliberate(group, counts, known) for group in cased
    )
    first: dict[object, str] = {}
    usual: dict[str, str | None] = dict.fromkeys(missing)
    for key, group in groups.items():
        for word in group:
            own = first.setdefault(plain(word) if is_cased else key, word)
            usual[word] = word if word in known else own
    return usual


def _missing(words: list[str]) -> set[str]:
    others = [word for word in words if word and not is_gap(word)]
    if others and all(NUMBER.fullmatch(word) for word in others):
        return set(words) - set(others)
    are_signs = sum(not any(map(str.isalnum, word)) for word in words if word) > 1
    return set(words) & NO_LABEL - ({"?"} if are_signs else set())


def _is_deliberate(group: list[str], counts: Mapping[str, int], known: Sequence[str]) -> bool:
    """Whether spellings that differ in case are different labels. The commonest comes first."""
    words = {plain(word).rstrip(".") for word in group}
    if sum(word in known for word in group) > 1:
        return True
    if len(label_key(group[0])) > SHORT:
        return sum(w not in (w.lower(), w.upper(), w.title(), w.capitalize()) for w in words) > 1
    most = min(STRAY_ROWS, STRAY_SHARE * counts.get(group[0], 0))
    return len(words) > 1 and any(counts.get(word, 0) > most for word in group[1:])
