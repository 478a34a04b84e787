import csv
import gzip
import io
import zipfile
from datetime import datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catleaf import CatleafError, CatleafWarning, read_table
from catleaf.core.settings.sections import ReadOptions
from catleaf.tables import limits
from catleaf.tables.read import load_table, read_batches

CLEAN = "name,size,code\nZoë,1234.5,007\nBo,2,010\n"
EXPECTED = {"name": ["Zoë", "Bo"], "size": [1234.5, 2], "code": ["007", "010"]}


def zipped(**files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


SAME_TABLE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "german": "name;size;code\r\nZoë;1.234,5;007\r\nBo;2;010\r\n",
    "french": "name;size;code\nZoë;1\u202f234,5 €;007\nBo;2 €;010",
    "thousands": CLEAN.replace("1234.5", '"$1,234.50"'),
    "old mac": CLEAN.replace("\n", "\r"),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")},
    "decomposed accents": CLEAN.replace("ë", "e\u0308"),
    "title": "Export, March\n\n" + CLEAN,
    "padded title": "Export,,\nDate:,today,\n,,\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": "\n" + CLEAN.replace("007\n", "007\n\n,,\n   \n") + "\n\x1a",
    "padding": 'name , size,code\n "Zoë" , 1234.5 ,007\u00a0\nBo,2, 010\n',
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiter on one row": CLEAN.replace("007\n", "007,\n"),
    "repeated header": CLEAN.replace("007\n", "007\nname,size,code\n"),
    "protected zeros": CLEAN.replace("007", '="007"'),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped(**{"a/table.csv": CLEAN, "__MACOSX/._table.csv": "x"}),
    "xlsx": workbook(notes=[["see data"]], data=[["Title"], [], list(EXPECTED), *zip(*EXPECTED.values(), strict=True)]),
    "parquet": pd.DataFrame(EXPECTED, index=[5, 9]).to_parquet(),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_every_form_gives_the_clean_result(read, form):
    assert read(SAME_TABLE[form]) == EXPECTED


def test_names_for_a_file_without_a_header(read):
    body = CLEAN.split("\n", 1)[1]
    assert read(body, names=list(EXPECTED)) == read("|a comment\n" + body, names=list(EXPECTED)) == EXPECTED
    assert read(CLEAN, names=list(EXPECTED)) == EXPECTED


def test_other_encodings_are_asked_for(read):
    content = "город,n\nМосква,1\nКазань,2\n".encode("cp1251")
    with pytest.raises(CatleafError, match="--encoding"):
        read(content)
    assert read(content, encoding="cp1251")["город"] == ["Москва", "Казань"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["007", "7", ""], ["007", "7", None]),
        (["1234567890123456789", "", "1234567890123456788"], ["1234567890123456789", None, "1234567890123456788"]),
        (["NA", "DE", "null"], ["NA", "DE", "null"]),
        (["1", "NA", "?", " ", "n/a", "2.5"], [1, None, None, None, None, 2.5]),
        (["007", "NA"], ["007", None]),
        (["12%", "(3.5)", "−2", "+1e3", "5-", "1'000", "１２．５"], [0.12, -3.5, -2, 1000, -5, 1000, 12.5]),
        (["1,234", "12,34,567", "9"], [1234, 1234567, 9]),
        (["1,234", "1,5"], [1.234, 1.5]),
        (["TRUE", "False"], [True, False]),
        (["1.2.10", "1.10.2"], ["1.2.10", "1.10.2"]),
        (['say "a"\r\nb', "c"], ['say "a"\r\nb', "c"]),
    ],
)
def test_cells(read, cells, expected):
    text = io.StringIO()
    csv.writer(text).writerows([("row", "x"), *enumerate(cells)])
    assert read(text.getvalue())["x"] == expected


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-25",
        "2024/3/25",
        "25/03/2024",
        "3/25/24",
        "25.03.2024",
        "25-Mar-24",
        "March 25th, 2024",
        "Mon, 25 Mar 2024",
        "2024年3月25日",
        "2024-03-25T00:00:00+02:00",
        "3/25/2024 12:00 AM",
    ],
)
def test_date_spellings(read, text):
    assert read(f'n,day\n1,"{text}"\n2,NA\n')["day"] == [datetime(2024, 3, 25), None]


def test_ambiguity_is_settled_by_evidence_or_a_setting(read):
    assert read("a,b\n01/02/2024,13/02/2024\n")["a"] == [datetime(2024, 2, 1)]
    assert read("a,b\n01/02/2024,x\n", date_order="mdy")["a"] == [datetime(2024, 1, 2)]
    assert read("a;b\n1.234;0,5\n")["a"] == [1234]
    assert read("a;b\n1.234;5\n", decimal=".")["a"] == [1.234]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\nx,1\n\ny\nz,2\n", r"line 4: 1 cell, but the table has 2"),
        ("a,b\nx,1\ny,2,3\nz,2\n", r"line 3: 3 cells"),
        ("a,b\nx,1,2\ny,2,3\n", r"line 2: 3 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3: a quote is opened"),
        ('a,b\n1,"5 inch\n2,y\n3,"6 inch\n', "line 2: a quote is opened"),
        ("a,a\n1,2\n", "more than one column named 'a'"),
        ("39,State,77\n50,Self,83\n", "--names"),
        ("a,b\n\n01/02/2024,1\n", r"line 3, column 'a'.*--date-order"),
        ("a,b\n13/02/2024,1\n14/02/2024,1\n02/13/2024,2\n", r"line 4.*not day first"),
        ("a;b\n5;1\n1.234;5\n", r"line 3, column 'a'.*--decimal"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "not a table"),
        (gzip.compress(CLEAN.encode())[:-9], "cannot be unpacked"),
        (zipped(a="x", b="y"), "should hold one table"),
        (pd.DataFrame(EXPECTED).to_parquet()[:-20], "damaged Parquet"),
        ("a," * limits.MAX_COLUMNS + "a\n", "the limit is 20,000"),
        ("a,b\n1," + "x" * (limits.MAX_CELL_BYTES + 1) + "\n", "line 2: beyond the limit"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_refusals_name_the_place(read, content, message):
    with pytest.raises(CatleafError, match=message):
        read(content)


def test_a_packed_bomb_is_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "_ANY_RATIO_BYTES", 1 << 20)
    for bomb in (gzip.compress(b"0" * (200 << 20)), zipped(a=b"0" * (20 << 20))):
        with pytest.raises(CatleafError, match="unpacks beyond"):
            read(bomb)


def test_a_column_that_turns_to_text_has_one_type(read):
    with pytest.warns(CatleafWarning, match="line 100,002, column 'x': 'A1' among numbers"):
        column = read("x,y\n" + "".join(f"{n},1\n" for n in range(100_000)) + "A1,1\n")["x"]
    assert (column[5], column[-1]) == ("5", "A1")


def test_no_row_is_lost_when_the_careful_reader_takes_over_late(tmp_path):
    rows = 500_000
    (tmp_path / "t.csv").write_text("n,text\n" + "".join(f"{n},abc\n\n" for n in range(rows)) + f'{rows},"a\nb"\n')
    batches = list(read_batches(tmp_path / "t.csv", ReadOptions()))
    assert len(batches) > 1
    assert np.array_equal(np.concatenate([batch.column("n").cast("int64") for batch in batches]), np.arange(rows + 1))


def test_what_was_skipped_is_reported(tmp_path):
    (tmp_path / "t.csv").write_text("My title\n" + CLEAN + ",,\n")
    notes = load_table(tmp_path / "t.csv", ReadOptions()).origin.notes
    assert notes == ["skipped 1 line above the table, from 'My title'", "skipped 1 blank row"]


def test_a_workbook_keeps_its_types(read):
    rows = [["n", "day", "mixed"], [1.234, datetime(2024, 2, 1), 1.234], [None, datetime(2024, 2, 2, 9, 30), "NA"]]
    assert read(workbook(data=rows)) == {"n": [1.234, None], "day": [rows[1][1], rows[2][1]], "mixed": [1.234, None]}


WORDS = st.text(st.sampled_from(list("abcXYZéß ,;|\t\"'\n=-")), max_size=8).map(lambda text: f"k{text}k")


@given(
    rows=st.lists(
        st.tuples(
            WORDS,
            st.none() | st.integers(-(10**9), 10**9),
            st.integers(0, 10**19),
            st.dates(datetime(1900, 1, 1).date(), datetime(2100, 1, 1).date()),
        ),
        min_size=1,
        max_size=12,
    ),
    delimiter=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    marks=st.sampled_from([".", ",", ".,", ",.", ", "]),
    date_form=st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%d %b %Y"]),
    title=st.booleans(),
    packed=st.booleans(),
)
def test_random_tables_in_random_dialects(
    tmp_path_factory, rows, delimiter, encoding, newline, quoting, marks, date_form, title, packed
):
    def amount(cents):
        return "" if cents is None else f"{cents / 100:,.2f}".translate({ord("."): marks[0], ord(","): marks[1:]})

    rows = [("kayak and café society", 150, 1, datetime(2000, 1, 1).date()), *rows]
    lines = [
        ["word", "amount", "key", "day"],
        *([word, amount(cents), f"0{key}", day.strftime(date_form)] for word, cents, key, day in rows),
    ]
    content = f"Report{newline}{newline}" * title
    for line in lines:
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter, quoting=quoting).writerow(line)
        content += text.getvalue()[:-2] + newline
    path = tmp_path_factory.mktemp("dialect") / "table"
    path.write_bytes((gzip.compress if packed else bytes)(content.encode(encoding)))
    frame = read_table(path, encoding="cp1252")
    assert frame.word.tolist() == [row[0] for row in rows]
    np.testing.assert_array_equal(frame.amount, [np.nan if row[1] is None else row[1] / 100 for row in rows])
    assert frame.key.tolist() == [f"0{row[2]}" for row in rows]
    assert frame.day.dt.date.tolist() == [row[3] for row in rows]


def test_a_year_that_may_come_first_is_asked_about(read):
    content = "n,day\n" + "".join(f"1,24-{month:02d}-{2 * month + 3:02d}\n" for month in range(1, 13))
    with pytest.raises(CatleafError, match="may have its year first"):
        read(content)
    assert read(content, date_order="ymd")["day"][0] == datetime(2024, 1, 5)


def test_a_missing_marker_matches_a_number_however_it_is_written(read):
    assert read("a,b\n-999.0,nan\n-999,nan\n2.5,nan\n", missing=[-999]) == {"a": [None, None, 2.5], "b": [None] * 3}


def test_stored_decimals_are_numbers_whatever_the_decimal_mark(read):
    assert read(pd.DataFrame({"a": [Decimal("6.500")]}).to_parquet(), decimal=",") == {"a": [6.5]}


def test_stray_quotes_that_join_rows_are_reported(read):
    with pytest.warns(CatleafWarning, match="line 3: quotes join 2 lines"):
        read('a,c\n1,p\n2,"\n3,"\n4,q\n')


def test_a_sheet_of_only_a_header_and_a_total_row(read):
    assert read(workbook(data=[["a", "b"]])) == {"a": [], "b": []}
    with pytest.warns(CatleafWarning, match="looks like a total"):
        read("a,b,c\nx,1,y\nTotal,1,\n")
