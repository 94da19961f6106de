import io
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mtml
from mtml._files.writing import check_output, write_table

from .tables import COLUMNS, CSV, MIXED, TABLE, VOTE, X, Y


def printed(result):
    assert result[0] == 0 and "deprecated" not in result[2], result[2]
    return pd.read_csv(io.StringIO(result[1]))


def test_compare_with_no_arguments_shows_that_sharing_helps_on_digits(run):
    errors = dict(re.findall(r"^(\w[\w ]*?) +([\d.]+)%$", run("compare")[1], re.M))
    assert float(errors["shared"]) < min(float(errors["per task"]), float(errors["Euclidean"]))


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        (COLUMNS, "accuracy.*MultiTaskClassifier"),
        ([*COLUMNS, *VOTE], "MultiTaskKNN"),
        (["--target", "a", "--task", "site"], "r2.*MultiTaskRegressor"),
        (["--label", "grade", "--task", "site", "--scoring", "map_at_r"], "EmbeddingAdapter"),
    ],
)
def test_compare(options, shown, run):
    TABLE.assign(grade=Y + 3 * (TABLE.index // 3 % 2)).to_csv("t.csv", index=False)
    assert re.search(shown, run("compare", "t.csv", *options, "--cv", "2", "-o", "s.tsv")[1], re.S)
    assert list(pd.read_csv("s.tsv", sep="\t").task) == ["bø", "oslo", "(mean)"]
    check_output(Path("s.tsv"), [])  # it may be written again


@pytest.mark.parametrize("labels", [(0, 1), (False, True)])
@pytest.mark.parametrize("scoring", ["f1", "average_precision"])
def test_scorers_of_the_positive_class(labels, scoring, run):
    TABLE.assign(grade=np.array(labels)[Y % 2]).to_csv("t.csv", index=False)
    assert scoring in run("compare", "t.csv", *COLUMNS, *VOTE, "--cv", "2", "--scoring", scoring)[1]


def test_the_classifier_answers_as_it_does_in_python(run):
    MIXED.to_csv("t.csv")
    assert "5 features, 2 tasks" in run("fit", "t.csv", *COLUMNS, "-o", "model.npz")[1]
    features = MIXED.drop(columns=["grade", "site"])
    expected = mtml.MultiTaskClassifier().fit(features, Y, task=MIXED.site)
    new = MIXED.assign(ref="007", colour=MIXED.colour.str.upper())[::-1]
    new[list(new)[::-1]].to_csv("new.csv")
    result = run("predict", "model.npz", "new.csv", "--probabilities", "--keep", "REF")
    found = printed(result)
    assert list(found) == ["task", "prediction", "p_4", "p_5", "p_6", "index", "ref"]
    assert result[1].endswith(",0,007\n")
    assert_allclose(
        found.filter(like="p_")[::-1], expected.predict_proba(features, MIXED.site), atol=1e-6
    )
    Z = printed(run("transform", "model.npz", "t.csv")).filter(like="z")
    assert_allclose(Z, expected.transform(features, MIXED.site), atol=1e-6)


def test_one_csv_gives_equal_predictions_by_command_and_by_pandas(run):
    MIXED.assign(
        grade=np.where(MIXED.index % 11 > 0, np.array(["low", "mid", "high"])[Y], None),
        colour=np.array(["red", "NA", "dark blue"])[MIXED.index // 2 % 3],
        dose=MIXED.a.astype(object).fillna("?"),
        day=pd.date_range("2021-03-01", periods=30, freq="5D"),
        ward=Y % 2 + 7,
        patient_id=[f"P{at:03}" for at in range(30)],
    ).to_csv("t.csv")
    fitted = run("fit", "t.csv", *COLUMNS, "--column", "Ward=category", "--time", "DAY", "-o", "m")
    assert "3 of 30 rows have no label" in fitted[2] and "--feature patient_id" in fitted[2]
    found = printed(run("predict", "m", "t.csv", "--probabilities"))

    table = pd.read_csv("t.csv")
    y, task = table.pop("grade"), table.pop("site")
    model = mtml.MultiTaskClassifier(columns={"ward": "category"})
    with pytest.warns(UserWarning):
        model.fit(table, y, task=task, time="day")
    assert list(found.prediction) == list(model.predict(table, task=task))
    assert_allclose(found.filter(regex="^p_"), model.predict_proba(table, task=task), atol=1e-12)
    assert list(found)[-2:] == ["index", "patient_id"]
    assert list(found.patient_id) == list(table.patient_id)


@pytest.mark.parametrize("pattern", ["{}", "{:04}", "10000000000{:02}"])
def test_the_vote_leaves_out_a_row_index_and_copies_it(pattern, run):
    ids = [pattern.format(3 * at) for at in range(30)]
    TABLE.assign(id=ids).to_csv("t.csv", index=False)
    assert "'id' is left out" in run("fit", "t.csv", *COLUMNS, *VOTE, "-o", "m")[2]
    assert [line.split(",")[-1] for line in run("predict", "m", "t.csv")[1].split()] == ["id", *ids]


def test_compare_holds_out_tasks(run):
    TABLE.assign(site=TABLE.index // 10).to_csv("t.csv", index=False)
    options = ["compare", "t.csv", "--target", "a", "--task", "site", "--cv", "3"]
    run(*options, "--hold-out", "tasks", "-o", "s.csv")
    rows = TABLE[["b", "c c", "grade"]]
    model = mtml.MultiTaskRegressor()
    expected = mtml.compare(
        rows, TABLE.a, task=TABLE.index // 10, estimator=model, cv=3, hold_out="tasks"
    )
    assert_allclose(pd.read_csv("s.csv").shared, expected.to_frame().shared)


def test_predict_keeps_the_place_of_a_row_of_missing_values(run):
    run("fit", "clean.csv", *COLUMNS, "-o", "m")
    Path("t.csv").write_text("a,b,c c\n1,2,3\nNA,NA,NA\n\n,,\n4,5,6\n,,\n")
    found = printed(run("predict", "m", "t.csv", "--task-id", "oslo", "--keep", "a"))
    assert list(found.a.fillna(0)) == [1, 0, 0, 4, 0] and found.prediction.notna().all()
    Path("t.csv").write_text("a,b,c c,site\n1,2,3,oslo\n,,,\n4,5,6,bø\n")
    assert list(printed(run("predict", "m", "t.csv")).task.fillna("")) == ["oslo", "", "bø"]
    Path("t.csv").write_text("a,b,c c,site\n1,2,3,oslo\n,,,\n4,x,6,bø\n")
    assert "t.csv, line 4: column 'b' holds 'x'" in run("predict", "m", "t.csv")[2]


@pytest.mark.parametrize("name", ["p.csv", "p.xlsx", "p.parquet"])
def test_long_ids_are_copied_exactly(name, run):
    run("fit", "clean.csv", *COLUMNS, *VOTE, "-o", "m")
    keys = [*range(2**60, 2**60 + 29)]
    TABLE.assign(key=pd.array([*keys, None], "Int64")).to_parquet("t.parquet")
    run("predict", "m", "t.parquet", "--keep", "key", "-o", name)
    options = {"dtype_backend": "pyarrow"} if name == "p.parquet" else {"dtype": str}
    assert list(map(int, READERS[name](name, **options).key.dropna())) == keys


@pytest.mark.parametrize("name", ["a.csv", "a.npz"])
def test_a_model_replaces_a_model_but_never_a_table(name, run):
    np.savez("a.npz", X=X)
    Path("a.csv").write_text(CSV)
    before = Path(name).read_bytes()
    assert "not a model" in run("fit", *COLUMNS, *VOTE, "-o", name, "clean.csv")[2]
    assert Path(name).read_bytes() == before
    assert [run("fit", "clean.csv", *COLUMNS, *VOTE, "-o", "m")[0] for _ in "12"] == [0, 0]


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "parquet", "xlsx", "npz"])
def test_results_replace_results_but_never_data(suffix, run):
    run("fit", "clean.csv", *COLUMNS, *VOTE, "-o", "m")
    data = Path(f"a.{suffix}")
    write_table(TABLE[["site", "a"]].rename(columns={"site": "task"}), data)
    before = data.read_bytes()
    assert "not a table of results" in run("predict", "m", "-o", str(data), "clean.csv")[2]
    assert data.read_bytes() == before
    for command in "predict", "transform", "predict":
        assert run(command, "m", "clean.csv", "-o", f"p.{suffix}")[0] == 0


def test_the_task_column_may_be_spelled_in_another_case(run):
    TABLE.rename(columns={"site": "Site"}).to_csv("t.csv", index=False)
    run("fit", "t.csv", *COLUMNS, *VOTE, "-o", "m")
    expected = printed(run("predict", "m", "clean.csv")).prediction
    assert list(printed(run("predict", "m", "t.csv")).prediction) == list(expected)
    assert list(mtml.load("m").predict(pd.read_csv("t.csv")).astype(int)) == list(expected)


def test_an_output_that_cannot_be_written_is_refused_before_any_reading(run, monkeypatch):
    run("fit", "clean.csv", *COLUMNS, *VOTE, "-o", "m")
    Path("m").chmod(0o444)
    assert "m is read-only" in run("fit", "absent.csv", *COLUMNS, "-o", "m")[2]
    # The superuser may write anywhere, whatever the mode.
    monkeypatch.setattr(os, "access", lambda path, mode: not Path(path).is_dir())
    assert "directory is read-only" in run("fit", "absent.csv", *COLUMNS, "-o", "new")[2]


@pytest.mark.parametrize("n_copies", [1, 40])
def test_a_full_disk_gives_one_line_and_no_file(n_copies, run):
    run("fit", "clean.csv", *COLUMNS, *VOTE, "-o", "m")
    pd.concat([TABLE] * n_copies).to_csv("t.csv", index=False)
    command = f"ulimit -f 2; exec '{sys.executable}' -B -m mtml predict m t.csv -o p.xlsx"
    said = subprocess.run(["sh", "-c", command], capture_output=True, text=True).stderr
    assert re.fullmatch("mtml: error: .*File too large\n", said)
    assert set(os.listdir()) == {"clean.csv", "t.csv", "m"}


def test_running_out_of_memory_says_so(run, monkeypatch):
    monkeypatch.setattr(mtml.TaskColumn, "fit", lambda *_, **__: np.empty(2**58))
    assert "Out of memory. Use fewer rows" in run("fit", "clean.csv", *COLUMNS, "-o", "m")[2]


def test_columns_may_differ_in_case_alone(run):
    table = TABLE.rename(columns={"b": "A", "c c": "Grade"})
    table.to_csv("t.csv", index=False)
    assert "3 features" in run("fit", "t.csv", *COLUMNS, *VOTE, "-o", "m")[1]
    table.iloc[:, ::-1].to_csv("t.csv", index=False)
    assert list(printed(run("predict", "m", "t.csv")).prediction) == list(Y + 4)
    table.drop(columns="A").to_csv("t.csv", index=False)
    assert "one column for 'a', 'A'" in run("predict", "m", "t.csv")[2]


def test_the_package_runs_as_the_command():
    done = subprocess.run([sys.executable, "-m", "mtml", "--version"], capture_output=True)
    assert done.stdout.decode().strip() == mtml.__version__


def test_the_regressor_gives_intervals_for_an_unseen_task(run):
    run(
        "fit", "clean.csv", "--target", "a", "--task", "site", "--unseen-tasks", "shared", "-o", "m"
    )
    result = run("predict", "m", "clean.csv", "--task-id", "alta", "--interval")
    assert "no task 'alta'" in result[2]
    new = TABLE.assign(site="alta").drop(columns="a")
    bounds = mtml.load("m").predict_quantiles(new, [0.05, 0.95])
    assert_allclose(printed(result)[["low", "high"]], bounds, atol=1e-3)
    wider = printed(run("predict", "m", "clean.csv", "--task-id", "alta", "--interval", "0.99"))
    assert (wider.high > printed(result).high).all()
    assert "use --interval" in run("predict", "m", "clean.csv", "--probabilities")[2]
    TABLE.drop(columns="b").to_csv("less.csv", index=False)
    assert "less.csv: X lacks the columns 'b'" in run("predict", "m", "less.csv")[2]


@pytest.mark.parametrize("command", ["predict", "transform"])
def test_an_unseen_task_is_served_with_no_refit(command, run):
    run("fit", "clean.csv", "--target", "a", "--task", "site", "-o", "m")
    asked = command, "m", "clean.csv", "--task-id", "alta"
    assert "or pass --unseen-tasks shared" in run(*asked)[2]
    assert len(printed(run(*asked, "--unseen-tasks", "shared"))) == len(TABLE)


@pytest.mark.parametrize("flag", [["--loss", "lmca"], ["--components", "2"], VOTE, ["--no-scale"]])
def test_each_flag_of_the_vote_selects_it(flag, run):
    run("fit", "clean.csv", *COLUMNS, *flag, "-o", "model.npz")
    assert isinstance(mtml.load("model.npz").estimator_[-1], mtml.MultiTaskKNN)
    assert list(printed(run("predict", "model.npz", "clean.csv")).prediction) == list(Y + 4)
    assert list(printed(run("transform", "model.npz", "clean.csv")))[:3] == ["task", "z0", "z1"]


def test_each_file_is_a_task(run):
    for site, rows in TABLE.groupby("site"):
        rows.drop(columns="site").to_csv(f"{site}.csv.gz", sep=";", index=False)
    run("fit", "oslo.csv.gz", "bø.csv.gz", "--label", "grade", *VOTE, "-o", "model.npz")
    assert run("predict", "model.npz", "bø.csv.gz")[1].split()[1] == "bø,4"
    assert "--task-id" in run("predict", "model.npz", "clean.csv")[2]
    assert run("predict", "model.npz", "clean.csv", "--task-id", "OSLO")[1].split()[1] == "oslo,4"


def test_adapt_answers_as_the_adapter_does(run):
    np.savez("v.npz", X=X.astype("f"), grade=Y, site=list(TABLE.site))
    run("adapt", "v.npz", *COLUMNS, "--components", "2", "--alpha", "3", "-o", "model.npz")
    expected = mtml.EmbeddingAdapter(2, alpha=3).fit_transform(X.astype("f"), Y, task=TABLE.site)
    assert_allclose(
        printed(run("transform", "model.npz", "v.npz"))[["z0", "z1"]], expected, atol=1e-4
    )


def test_adapt_says_what_it_expects_to_gain(run):
    np.savez("v.npz", X=X.astype("f"), grade=Y, site=list(TABLE.site))
    said = run("adapt", "v.npz", *COLUMNS, "-o", "model.npz")[1]
    gain = mtml.load("model.npz").estimator_.expected_gain_["seen"]
    assert f"Expected gain on seen classes: {100 * gain:+.1f} points" in said


def test_standard_input(run, monkeypatch):
    run("fit", "clean.csv", *COLUMNS, *VOTE, "-o", "model.npz")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CSV.encode())))
    assert run("predict", "model.npz", "-") == run("predict", "model.npz", "clean.csv")


READERS = {
    "p.csv": pd.read_csv,
    "p.csv.gz": pd.read_csv,
    "p.csv.zip": pd.read_csv,
    "p.tsv.xz": lambda name: pd.read_csv(name, sep="\t"),
    "p.parquet": pd.read_parquet,
    "p.xlsx": pd.read_excel,
    "p.npz": lambda name: pd.DataFrame(dict(np.load(name))),
}


@pytest.mark.parametrize("name", READERS)
def test_output_has_the_format_of_its_suffix(name, run):
    run("fit", "clean.csv", *COLUMNS, *VOTE, "-o", "model.npz")
    expected = printed(run("transform", "model.npz", "clean.csv"))
    run("transform", "model.npz", "clean.csv", "-o", name)
    pd.testing.assert_frame_equal(READERS[name](name), expected)


def test_a_copied_column_may_differ_in_type_between_inputs(run):
    run("fit", "clean.csv", *COLUMNS, *VOTE, "-o", "model.npz")
    TABLE.assign(grade="none").to_csv("other.csv", index=False)
    run("predict", "model.npz", "clean.csv", "other.csv", "--keep", "grade", "-o", "p.parquet")
    assert set(pd.read_parquet("p.parquet").grade) == {"4", "5", "6", "none"}


def test_a_model_from_the_first_release_still_predicts(run):
    folder = Path(__file__).parents[1] / "saved" / "v1" / "835c4fd"
    rows = pd.DataFrame(np.eye(4), columns=list("abcd")).assign(site="q")
    rows.to_csv("t.csv", index=False)
    expected = mtml.load(folder / "pipeline.npz").predict(rows).astype(int)
    assert list(printed(run("predict", str(folder / "pipeline.npz"), "t.csv")).prediction) == list(
        expected
    )


def test_labels_stay_text_in_a_spreadsheet(run):
    TABLE.assign(grade=np.array(["=1+1", "-3", "@x"])[Y]).to_csv("risky.csv", index=False)
    run("fit", "risky.csv", *COLUMNS, *VOTE, "-o", "model.npz")
    lines = run("predict", "model.npz", "clean.csv")[1].split()
    assert lines[1:4] == ["oslo,'=1+1", "oslo,-3", "oslo,'@x"]
    run("predict", "model.npz", "clean.csv", "-o", "p.xlsx")
    cell = openpyxl.load_workbook("p.xlsx").active["B2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["predict", "absent.npz", "clean.csv", "-o", "p.json"], "end its name in"),
        (["predict", "absent.npz", "clean.csv", "-o", "clean.csv"], "also an input"),
        (["compare", "clean.csv", *COLUMNS, "--scoring", "f1"], "f1_macro"),
        (["compare", "clean.csv", "--label", "grade"], "pass --task"),
        (["fit", "clean.csv", "--target", "a", *VOTE, "-o", "m"], "--target does not work"),
        (["compare", "clean.csv", *COLUMNS, "--hold-out", "future"], "'future' needs --time,"),
        (["fit", "clean.csv", "-o", "m"], "--label"),
    ],
)
def test_mistakes_are_refused_before_any_work(arguments, message, run):
    assert message in run(*arguments)[2]
    assert [path.name for path in Path().iterdir()] == ["clean.csv"]
