"""Files as people save them give the clean table, or one line that names the cause."""

import csv
import gzip
import io
import os
import re
import threading
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from mtml._cli.arguments import make_parser
from mtml._cli.training import read_training
from mtml._columns.schema import Schema
from mtml._columns.table import read_table
from mtml._files import delimited, formats, sources
from mtml._files.header import Request

from .tables import COLUMNS, CSV, MIXED, TABLE, VOTE, X, Y

TEXT = MIXED.to_csv(index=False)
COMMAS = MIXED.to_csv(index=False, sep=";", decimal=",")


def read(*arguments):
    """The cells that a predictor would make of the files, with the labels and tasks."""
    rows = read_training(make_parser().parse_args(["fit", *arguments, *COLUMNS, "-o", "m"]))
    table = read_table(rows.X, "X")
    schema = Schema.of([table], rows.kinds)
    cells = pd.DataFrame(schema.cells(table, "X", "a test"), columns=schema.cell_names)
    return cells.assign(grade=rows.y, site=rows.task)


def save(name, content):
    if callable(content):
        content(name)
    else:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def workbook(name, sheets=("notes", "data")):
    with pd.ExcelWriter(name) as book:
        for sheet in sheets:
            table = pd.DataFrame({"read me": ["soon"]}) if sheet == "notes" else MIXED
            table.to_excel(book, sheet_name=sheet, index=False, startrow=2, startcol=1)


def test_the_clean_table_has_numbers_gaps_and_categories():
    save("t.csv", TEXT)
    found = read("t.csv")
    assert_frame_equal(found[["a", "b", "smoker"]], MIXED[["a", "b", "smoker"]].astype(float))
    assert list(found.colour) == list(np.array([2, 1, 0])[Y])  # red, None, dark blue
    assert list(found.grade) == [str(label + 4) for label in Y]


VARIANTS = {
    "semicolons.csv": (TEXT.replace(",", ";"), []),
    "tabs.tsv": (TEXT.replace(",", "\t"), ["--sep", "\\t"]),
    "windows.CSV": ("\ufeff" + TEXT.replace("\n", "\r\n"), []),
    "reversed.csv": (MIXED.iloc[:, ::-1].to_csv(index=False), []),
    "mac.csv": (TEXT.replace("\n", "\r"), []),
    "wide.txt": (TEXT.encode("utf-16"), []),
    "wide-be.txt": (TEXT.encode("utf-16-be"), []),
    "western.csv": (TEXT.encode("cp1252"), []),
    "dos.csv": (TEXT.encode("cp850"), ["--encoding", "cp850"]),
    "hint.csv": ("sep=;\n" + COMMAS, []),
    "units.csv": (TEXT.replace("smoker\n", "smoker\nm,kg,-,-,,,\n"), []),
    "dashes.csv": (TEXT.replace("\n,", "\n-,").replace("oslo", "OSLO", 2), []),
    "money.csv": (MIXED.assign(b=MIXED.b.map("${:,}".format)).to_csv(index=False), []),
    "found.csv": (re.sub(r";(\d)(\d{3},)", r";\1.\2", COMMAS), []),
    "total.csv": (TEXT + f"Total,{MIXED.b.sum():.0f},,,,,\n", []),
    "sum.csv": (TEXT + f"1,{MIXED.b.sum():.2f},3,4,oslo,red,\n", []),
    "title.csv": ("Sites, 2024\nsite,all\n\n" + TEXT.replace("True\n", "True\n,,,,\n \n"), []),
    "spaces.csv": (TEXT.replace(",", ", ").replace("grade", "GRADE "), []),
    "cases.csv": (TEXT.replace("red", "Red", 1), []),
    "fullwidth.csv": (TEXT.replace("oslo", "ｏｓｌｏ", 1).replace("-", "−"), []),
    "trailing.csv": (TEXT.replace("\n", ",\n"), []),
    "uneven.csv": (TEXT.replace("True\n", "True,,\n").rstrip(), []),
    "quoted.csv": (MIXED.to_csv(index=False, quoting=csv.QUOTE_ALL).replace('","', '", "'), []),
    "aligned.txt": (
        MIXED.to_csv(index=False, sep="|", na_rep="NA", quoting=csv.QUOTE_NONNUMERIC).replace(
            "|", "   "
        ),
        ["--sep", " "],
    ),
    "marks.csv": (TEXT.replace("\n,", "\n?,", 2).replace("\n,", "\nNA,"), []),
    "truths.csv": (TEXT.replace("True", "TRUE", 3).replace("False", "false ", 2), []),
    "commas.csv": (COMMAS, ["--decimal", ","]),
    "thousands.csv": (
        re.sub(r";(\d)(\d{3},)", r";\1.\2", COMMAS),
        ["--decimal", ",", "--thousands", "."],
    ),
    **{
        f"t.csv.{suffix}": (lambda name: MIXED.to_csv(name, index=False), [])
        for suffix in ("gz", "bz2", "xz", "zip")
    },
    "t.parquet": (MIXED.to_parquet, []),
    "delta.parquet": (
        lambda name: MIXED.to_parquet(
            name,
            use_dictionary=False,
            column_encoding={"site": "DELTA_BYTE_ARRAY", "colour": "DELTA_LENGTH_BYTE_ARRAY"},
        ),
        [],
    ),
    "nullable.parquet": (MIXED.convert_dtypes().to_parquet, []),
    "t.xlsx": (workbook, []),
    "two.xlsx": (lambda name: workbook(name, "ab"), ["--sheet", "b"]),
}


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize("block_bytes", [200, 10**6])
def test_tables_as_people_save_them_give_the_clean_result(name, block_bytes, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(delimited, "BLOCK_ROWS", 1)
    content, options = VARIANTS[name]
    save(name, content)
    save("plain.csv", TEXT)
    assert_frame_equal(read(name, *options), read("plain.csv"))


@pytest.mark.parametrize("separator", ";\t")
@pytest.mark.parametrize("n_small", [8, 250])
def test_points_among_whole_numbers_mark_thousands(separator, n_small):
    pay = np.r_[np.arange(n_small) % 90 + 870, np.arange(22) * 131 + 2568]
    words = [f"{own:,}".replace(",", ".") for own in pay]
    pd.DataFrame({"pay": words, "grade": "x", "site": "y"}).to_csv("t", sep=separator, index=False)
    assert list(read("t").pay) == list(pay)


def test_the_other_columns_of_a_file_settle_a_doubtful_mark():
    save("t.csv", "a;b;c;grade;site\n1.200;3,5;1,250 kg;4;oslo\n7.100;2;2,500 kg;4;oslo\n")
    assert read("t.csv").iloc[0].tolist()[:3] == [1200, 3.5, 1.25]
    save("t.csv", 'a,b,grade,site\n"1,200",1.250,4,oslo\n')
    assert read("t.csv").iloc[0].tolist()[:2] == [1200, 1.25]


def with_subtotals(pattern):
    parts = [
        part
        for site, own in TABLE.groupby("site", sort=False)
        for part in (own, own.iloc[:, :4].sum().to_frame().T.assign(site=pattern.format(site)))
    ]
    return pd.concat([*parts, TABLE.iloc[:, :4].sum().to_frame().T.assign(site="Grand Total")])


@pytest.mark.parametrize("pattern", ["{} Total", "Total {}", "Subtotal"])
def test_subtotals_are_left_out_and_keep_their_place_in_predictions(pattern, run):
    with_subtotals(pattern).to_csv("t.csv", index=False)
    assert_frame_equal(read("t.csv"), read("clean.csv"))
    said = run("fit", "t.csv", *COLUMNS, *VOTE, "-o", "m")[2]
    assert said == "mtml: note: totals left out (t.csv line 17, t.csv line 33, t.csv line 34)\n"
    found = run("predict", "m", "t.csv")[1].split()
    assert [at for at, line in enumerate(found, 1) if line == ","] == [17, 33, 34]


@pytest.mark.parametrize("every", [3, 30])
def test_a_brand_may_be_called_total(every):
    brand = np.where(TABLE.index % every == every - 1, "Total", "Esso")
    TABLE.assign(brand=brand, flag=Y % 2).to_csv("t.csv", index=False)
    assert len(read("t.csv")) == 30


def test_one_line_says_what_was_interpreted(run):
    rate = (TABLE.index / 100).map("{:.0%}".format)
    text = TABLE.assign(rate=rate).to_csv(index=False, sep=";", decimal=",")
    save("t.csv", text.replace("oslo", "Oslo", 1).encode("cp1252"))
    assert run("fit", "t.csv", *COLUMNS, *VOTE, "-o", "m")[2] == (
        "mtml: note: text as cp1252 (t.csv); decimal commas (t.csv); 'Oslo' as 'oslo' ('site'); "
        "40% as 0.4 ('rate')\n"
    )


def test_a_merged_cell_holds_for_each_of_its_rows():
    TABLE.to_excel("t.xlsx", index=False)
    book = openpyxl.load_workbook("t.xlsx")
    book.active.merge_cells("E2:E16")
    book.active.merge_cells("E17:E31")
    book.active.append(["Total", "=SUM(B2:B31)"])
    book.save("t.xlsx")
    assert_frame_equal(read("t.xlsx"), read("clean.csv"))


def test_a_blank_line_is_a_row_only_in_a_table_of_one_column():
    for text, lines in [("a\n1\n\n2\n", [2, 3, 4]), ("a,b\n1,2\n\n3,4\r\n\r\n", [2, 4])]:
        save("t.csv", text)
        assert list(formats.read_table(Path("t.csv"), Request()).lines) == lines


@pytest.mark.parametrize("text", ["a\nkg\n1\n", "a,b\nC168,\n117,x\n", "a,b\n-,-\n1,2\n"])
def test_a_first_row_of_data_is_not_taken_for_units(text):
    save("t.csv", text)
    assert len(formats.read_table(Path("t.csv"), Request())) == 2


def test_a_large_file_is_mapped_and_its_numbers_are_held_once(monkeypatch):
    monkeypatch.setattr(sources, "CHUNK", 1000)
    pd.concat([TABLE] * 200).to_csv("t.csv", index=False, lineterminator="\r\n")
    rows = read_training(make_parser().parse_args(["fit", "t.csv", *COLUMNS, "-o", "m"]))
    held = read_table(rows.X, "X").column(0).values
    assert np.shares_memory(held, rows.stack.tables[0]["a"].to_numpy())
    assert_frame_equal(read("t.csv")[-30:].reset_index(drop=True), read("clean.csv"))


def test_an_npz_and_a_column_of_vectors():
    np.savez(
        "t.npz", X=X.round(3), feature_names=list(TABLE)[:3], grade=Y + 4.0, site=list(TABLE.site)
    )
    assert_frame_equal(read("t.npz"), read("clean.csv"))
    TABLE[["grade", "site"]].assign(v=list(X)).to_parquet("v.parquet")
    assert np.array_equal(read("v.parquet")[["v_0", "v_1", "v_2"]], X)


def test_vectors_may_be_tensors_or_missing_and_are_dropped_by_their_name():
    cells = pa.table(TABLE).append_column("t", pa.FixedShapeTensorArray.from_numpy_ndarray(X))
    pq.write_table(cells.append_column("v", pa.array([None, *X[1:].tolist()])), "t.parquet")
    found = read("t.parquet")
    assert np.array_equal(found.filter(like="t_"), X)
    assert np.array_equal(found.filter(like="v_").dropna(), X[1:])
    assert_frame_equal(read("t.parquet", "--drop", "t", "v"), read("clean.csv"))


def test_a_parquet_folder_keeps_its_keys_as_typed():
    TABLE.assign(site=np.where(TABLE.site == "oslo", "01", "b/ø")).to_parquet(
        "parts", partition_cols=["site"]
    )
    Path("parts/_SUCCESS").touch()
    assert read("parts").site.value_counts().to_dict() == {"01": 15, "b/ø": 15}


def test_parquet_parts_are_read_in_counting_order_and_may_be_empty():
    Path("parts").mkdir()
    TABLE[:0].astype(object).to_parquet("parts/part.0.parquet", index=False)
    for at in range(15):
        TABLE[2 * at : 2 * at + 2].to_parquet(f"parts/part.{at + 1}.parquet", index=False)
    assert_frame_equal(read("parts"), read("clean.csv"))


def test_a_parquet_category_may_be_called_na():
    TABLE.assign(region=pd.Categorical.from_codes(Y - 1, ["EU", "NA"])).to_parquet("t.parquet")
    assert list(read("t.parquet").region.fillna(-1)) == list(Y - 1)


def test_text_is_left_as_typed_and_long_ids_are_not_rounded():
    for word in ["2020-01-02", "10:30", "true", "0x1F", str(2**60 + 1)]:
        save("t.csv", "a,b\n" + "1,\n" * 300 + f"2,{word}\n")
        table = formats.read_table(Path("t.csv"), Request())
        assert (table.values("a").iloc[-1], table.values("b").iloc[-1]) == (2.0, word)


def test_a_pipe_is_read_whole():
    long = pd.concat([TABLE] * 200).to_csv(index=False)
    os.mkfifo("pipe")
    threading.Thread(target=save, args=("pipe", long), daemon=True).start()
    assert len(read("pipe")) == 6000


SHUFFLED = TABLE.set_axis(np.random.default_rng(0).permutation(90)[:30])
INDEXED = {
    "default.csv": SHUFFLED.to_csv,
    "twice.csv": lambda name: SHUFFLED.reset_index(names="Unnamed: 0").to_csv(name),
    "reset.csv": lambda name: SHUFFLED.reset_index().to_csv(name, index=False),
    "stacked.csv": lambda name: TABLE.assign(index=TABLE.index % 15).to_csv(name, index=False),
    "r.csv": lambda name: SHUFFLED.to_csv(name, index_label=False),
    "counted.csv": lambda name: TABLE.assign(nr=TABLE.index + 1).to_csv(name, index=False),
    "default.xlsx": SHUFFLED.to_excel,
    "default.parquet": SHUFFLED.to_parquet,
    "named.parquet": SHUFFLED.rename_axis("patient").to_parquet,
    "range.parquet": TABLE.rename_axis("patient").to_parquet,
}


@pytest.mark.parametrize("name", INDEXED)
def test_a_row_index_is_left_out_with_a_note(name):
    save(name, INDEXED[name])
    with pytest.warns(UserWarning, match="row index"):
        found = read(name)
    assert_frame_equal(found, read("clean.csv"))


def test_files_that_each_count_their_rows():
    for name in "ab":
        TABLE.assign(nr=TABLE.index + 1).to_csv(f"{name}.csv", index=False)
    with pytest.warns(UserWarning, match="'nr' is left out"):
        assert "nr" not in read("a.csv", "b.csv")


@pytest.mark.parametrize("row", ["1,2,3,,oslo", "1,2,3,NA,oslo", "1,ca. 2,3,N/A,"])
def test_rows_with_no_label_are_left_out_and_counted(row):
    save("t.csv", CSV.replace("\n", f"\n{row}\n,,,,\n", 2))
    with pytest.warns(UserWarning, match="2 of 32 rows have no label"):
        assert_frame_equal(read("t.csv"), read("clean.csv"))


def test_a_feature_may_be_called_index_or_count_the_rows():
    TABLE.assign(index=Y * 3, dose=TABLE.index).to_csv("t.csv", index=False)
    assert {"index", "dose"} < set(read("t.csv", "--feature", "dose"))


@pytest.mark.filterwarnings("ignore:.*taken as a name")
@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize("pair", [("NA", "EU"), ("1.1", "1.10"), ("m²", "m2"), ("007", "7")])
def test_ids_stay_as_typed(pair, suffix):
    table = TABLE.assign(site=np.repeat(pair, 15), grade=np.tile(pair, 15))
    getattr(table, f"to_{suffix.replace('xlsx', 'excel')}")(f"t.{suffix}", index=False)
    found = read(f"t.{suffix}")
    assert (list(found.site), list(found.grade)) == (list(table.site), list(table.grade))


def test_codes_are_categories_on_request_and_alike_in_every_file():
    TABLE.assign(ward=Y + 7).to_csv("a.csv", index=False)
    TABLE.assign(ward=np.where(Y > 0, Y + 7, np.nan)).to_csv("b.csv", index=False)
    found = read("a.csv", "b.csv", "--categorical", "Ward").ward
    assert list(found.fillna(-1)) == [*Y, *np.where(Y > 0, Y, -1)]


def test_a_column_that_one_file_lacks_is_gaps_there():
    TABLE.drop(columns="b").to_csv("less.csv", index=False)
    with pytest.warns(UserWarning, match="less.csv lacks the columns 'b'"):
        assert list(read("clean.csv", "less.csv").b.isna()) == [False] * 30 + [True] * 30


@given(st.lists(st.tuples(*[st.text('a,"\n', max_size=4)] * 2), min_size=1, max_size=5))
def test_each_row_knows_its_line_though_cells_span_lines(rows):
    text, lines = io.StringIO("title\nx,y\n"), []
    text.seek(0, io.SEEK_END)
    for row in rows:
        lines.append(text.getvalue().count("\n") + 1)
        csv.writer(text, lineterminator="\n").writerow(row)
    table = delimited.read_delimited(Path("t"), text.getvalue().encode(), Request(["x", "y"]))
    assert list(zip(*table.cells.to_pydict().values(), strict=True)) == rows
    assert list(table.lines) == lines


def bomb(name):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("X.npy", "0" * 2_000_000)


REFUSED = [
    ("t.csv", "a;b;grade;site\n1.200;3;4;oslo\n", [], "line 2: .*'1.200'.*--thousands"),
    ("t.csv", "a;b;grade;site\n1,200;3;4;oslo\n", [], "line 2: .*'1,200'.*--decimal ,"),
    ("t.csv", CSV + "1,,3,4,oslo\n", VOTE, "line 32: column 'b' holds nothing.*no missing"),
    ("t.csv", CSV + "1,ca. 2,3,4,oslo\n", [], "line 32: .*'ca. 2'.*--categorical"),
    ("t.csv", CSV + "1,inf,3,4,oslo\n", [], "line 32: .*infinit"),
    ("t.csv", CSV + "1,2,3,4,oslo,9\n", [], "line 32 has a value in column 6"),
    ("t.csv", TEXT + '1,3,4,oslo,"red",True\n', [], "line 32 has 6 of the header's 7"),
    ("t.csv", CSV + "1,2,3,4,\n", [], "line 32: column 'site' holds nothing"),
    ("t.csv", CSV + '1,2,3,4,"oslo\n1,2,3,4,oslo\n', [], "line 32 opens a quote"),
    ("t.csv", CSV + '1,2,3,4,"oslo\n1,2,3,4,"oslo"\n', [], "line 32 opens a quote"),
    ("t.csv", CSV + '1,2,3,4,"oslo', [], "line 32 opens a quote"),
    (
        "t.csv",
        CSV + "\nx,2,3,4,bø\n1,y,3,4,bø\n",
        ["clean.csv"],
        "t.csv, line 33: column 'a'.*t.csv, line 34: column 'b'",
    ),
    ("t.csv", CSV, ["--column", "a=colour"], "t.csv: column 'a' .*no kind"),
    ("t.csv", CSV + "1,2\x005,3,4,oslo\n", [], "line 32 has a NUL"),
    ("t.csv", CSV.replace("grade", "mark"), [], "no column 'grade'"),
    ("t.csv", CSV.replace("a,b", "a,a"), [], "two columns named 'a'"),
    ("t.csv", TABLE.assign(grade=X[:, 0]).to_csv(index=False), [], "use --target"),
    ("t.csv", TABLE.assign(b="p").to_csv(index=False), VOTE, "'p', which is not a number"),
    ("t.csv", CSV.replace("a,b,c c", "d,e,f"), ["clean.csv"], "HMTML"),
    ("t.csv", CSV.replace("bø", "Москва").encode("cp1251"), [], "--encoding.*cp1251"),
    (
        "t.xlsx",
        partial(TABLE.assign(b="=A2*2").to_excel, index=False),
        [],
        "row 2: column 'b' holds a formula",
    ),
    ("t.csv", "", [], "no header"),
    ("t.csv", "a,grade,site\n", [], "no rows"),
    ("t.xls", CSV, [], "Save it as"),
    ("t.xlsx", lambda name: workbook(name, "ab"), [], "--sheet"),
    ("t.csv", CSV * 3000, [], "over the limit"),
    ("t.csv", "grade,site," + ",".join(map(str, range(999))) + "\n" * 999, [], "over the limit"),
    ("t.csv.gz", gzip.compress(b"0" * 2_000_000), [], "over the limit"),
    *[(f"t.{suffix}", bomb, [], "over the limit") for suffix in ("zip", "npz", "xlsx")],
    ("t.parquet", pd.DataFrame({"a": np.zeros(10**6)}).to_parquet, [], "over the limit"),
    ("t.parquet", TABLE.assign(note="x" * 50_000).to_parquet, [], "over the limit"),
]


@pytest.mark.parametrize(("name", "content", "more", "message"), REFUSED, ids=range(len(REFUSED)))
def test_bad_tables_get_one_line_and_no_output(name, content, more, message, run, monkeypatch):
    monkeypatch.setattr(sources, "available_bytes", lambda: 8_000_000)
    save(name, content)
    status, _, error = run("fit", name, *more, *COLUMNS, "-o", "model.npz")
    assert (status, error.count("\n")) == (1, 1)
    assert re.search(message, error)
    assert set(os.listdir()) == {name, "clean.csv"}
