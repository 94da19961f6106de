"""Feeds damaged models and tables to the library: ``python -m tests.fuzz CASES``.

It caps its own memory, and the time of each case. A crash, a hang, an unexpected exception or a
NaN ends it with a non-zero status.
"""

import contextlib
import copy
import faulthandler
import io
import json
import os
import random
import resource
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.exceptions import NotFittedError

import mtml
from mtml._cli.main import main
from mtml._io.archive import read_archive, write_archive
from tests.cli.tables import COLUMNS, CSV, TABLE

SAVED = Path(__file__).parent / "saved" / "v1"
ROWS = np.array(json.loads((SAVED / "expected.json").read_text())["X"])
MODELS = sorted(set(SAVED.glob("*.npz")) - set(SAVED.glob("checkpoint*")))
ODD_NODES = [None, -1, 0, 2**40, 1e308, "", "x", [], {}, {"array": "a0"}, {"list": []}]
ODD_TEXT = [
    b"",
    b",",
    b";",
    b"\n",
    b'"',
    b"\0",
    b"\xff",
    b"nan",
    b"inf",
    b"1e999",
    b"1e300",
    b" ",
    b"-",
]


def scramble(data, rng, pieces):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        piece = rng.choice(pieces) if pieces else rng.randbytes(1)
        data = data[:at] + piece + data[at + rng.choice([1, 1, 1, 0, 9, len(data)]) :]
    return data


def use(model):
    if isinstance(model, mtml.MultiTaskRegressor):
        return model.predict(ROWS, return_std=True)
    return (model.predict_proba if hasattr(model, "predict") else model.transform)(ROWS)


def damaged_bytes(rng):
    source = rng.choice(MODELS)
    Path("m.npz").write_bytes(scramble(source.read_bytes(), rng, None))
    try:
        model = mtml.load("m.npz")
    except ValueError:
        return "refused"
    assert np.array_equal(use(model), use(mtml.load(source)))
    return "read unchanged"


def nodes(tree, is_parameter=False):
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        inside = key == "parameters" or (is_parameter and key != "state")
        yield tree, key, inside
        if isinstance(tree[key], dict | list):
            yield from nodes(tree[key], inside)


def forged_model(rng):
    """A sound archive whose contents do not fit together. `load` must refuse it, or it must work.

    Parameters are the user's to set, and values may be too large for some rows: both are checked
    when they are used.
    """
    mtml.save(mtml.load(rng.choice(MODELS)), "m.npz")
    _, content, arrays = read_archive("m.npz", "model")
    if rng.random() < 0.5:
        parent, key, is_parameter = rng.choice(list(nodes(content)))
        parent[key] = copy.deepcopy(rng.choice(ODD_NODES))
    else:
        is_parameter = False
        shape = [rng.randrange(5) for _ in range(rng.randrange(4))]
        arrays[rng.choice(list(arrays))] = np.full(shape, rng.choice([np.nan, 1e300, -7, 10**12]))
    write_archive("m.npz", "model", content, arrays)
    try:
        model = mtml.load("m.npz")
    except ValueError:
        return "refused"
    try:
        result = np.asarray(use(model), dtype=float)
    except NotFittedError:
        return "unfitted"
    except Exception as error:
        if is_parameter or "overflow" in str(error) or "underflow" in str(error):
            return "refused in use"
        raise
    assert np.isfinite(result).all()
    return "worked"


def damaged_table(rng):
    name = rng.choice(["t.csv", "t.csv", "t.parquet", "t.npz"])
    source = Path(f"clean{Path(name).suffix}").read_bytes()
    Path(name).write_bytes(scramble(source, rng, ODD_TEXT if name == "t.csv" else None))
    command = rng.choice(
        [["fit", name, *COLUMNS, "-o", "new.npz"], ["transform", "model.npz", name]]
    )
    with (
        contextlib.redirect_stdout(io.StringIO()) as out,
        contextlib.redirect_stderr(io.StringIO()) as err,
    ):
        status = main(command)
    assert all(line.startswith("mtml: ") for line in err.getvalue().splitlines())
    assert ",\n" not in out.getvalue()  # how NaN is written
    return ["read", "refused"][status]


def fuzz(n_cases):
    resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))
    warnings.simplefilter("ignore")
    gappy = np.where(ROWS > 1.5, np.nan, ROWS)
    for model in mtml.MultiTaskClassifier(), mtml.MultiTaskRegressor():
        MODELS.append(Path(f"{type(model).__name__}.npz"))
        mtml.save(model.fit(gappy, (ROWS[:, 0] > 0).astype(int)), MODELS[-1])
    Path("clean.csv").write_text(CSV)
    TABLE.to_parquet("clean.parquet")
    np.savez(
        "clean.npz",
        X=TABLE.iloc[:, :3],
        feature_names=list(TABLE)[:3],
        grade=TABLE.grade,
        site=list(TABLE.site),
    )
    assert main(["fit", "clean.csv", *COLUMNS, "-o", "model.npz"]) == 0
    outcomes = Counter()
    for seed in range(n_cases):
        for case in damaged_bytes, forged_model, damaged_table:
            faulthandler.dump_traceback_later(60, exit=True)
            try:
                outcomes[case.__name__, case(random.Random(seed))] += 1
            except BaseException as error:
                error.add_note(f"in {case.__name__}, seed {seed}")
                raise
    print(
        *(f"{case}: {count} {what}" for (case, what), count in sorted(outcomes.items())), sep="\n"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        fuzz(int(sys.argv[1]))
