"""Tables as reports, query tools, surveys, R and spreadsheets lay them out."""

import io
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catleaf import CatleafError, CatleafWarning
from catleaf.core.settings.sections import ReadOptions
from catleaf.tables.formats import delimited
from catleaf.tables.read import load_table
from tests.tables.test_reader import workbook

pytestmark = pytest.mark.filterwarnings("error::catleaf.CatleafWarning")

NAMES = ["shop", "sales", "won"]
ROWS = [[("north", "south", "east")[n % 3], n + 0.25, n % 2] for n in range(24)]
EXPECTED = dict(zip(NAMES, map(list, zip(*ROWS, strict=True)), strict=True))
DELIMITERS = [",", ";", "\t", "|"]


def lines(rows, delimiter=",", end="\n"):
    return "".join(delimiter.join(map(str, row)) + end for row in rows)


TABLE = lines([NAMES, *ROWS])
CLOSINGS = [
    "(24 rows)\n",
    "24 rows selected.",
    "\n(24 rows affected)\n\nCompletion time: 2024-03-01T10:00:00\n",
    "Total,282\n",
    "\n\nAmount funded: 1,234,567.00,5\n",
    "Source: the ledger,,\n",
    ",,\nAll figures are provisional,,\n",
    "All figures are provisional\n",
    "*** END OF REPORT ***\n",
    "# made by a script\n",
    "TRAILER,24\nEOF\n",
    '\n\n"Leads"\n"Copyright (c) 2024 Acme"\n"Acme"\n',
]


@pytest.mark.parametrize("closing", CLOSINGS)
@pytest.mark.parametrize("delimiter", DELIMITERS)
def test_closing_lines_are_skipped(read, closing, delimiter):
    assert read((TABLE + closing).replace(",", delimiter).replace("\n", "\r\n").encode("utf-16")) == EXPECTED


def test_closing_lines_are_reported_and_the_careful_reader_skips_them_too(tmp_path):
    (tmp_path / "t.csv").write_text(TABLE.replace("north", '"far\nnorth"') + "\nEnd of report\nPage 1\n")
    table = load_table(tmp_path / "t.csv", ReadOptions())
    assert (len(table), table.origin.notes) == (24, ["skipped 2 lines below the table, from 'End of report'"])


@given(cut=st.integers(1, 13), ending=st.sampled_from(["", "\n"]), closing=st.sampled_from(["", "\n(25 rows)\n"]))
def test_a_row_that_is_cut_off_is_never_a_closing_line(tmp_path_factory, cut, ending, closing):
    path = tmp_path_factory.mktemp("cut") / "t.csv"
    path.write_text(TABLE.replace("north", "New York") + "New York,1.25,1"[:cut] + ending + closing)
    with pytest.raises(CatleafError, match=r"line 26: . cells?, but the table has 3"):
        load_table(path, ReadOptions())


def test_a_last_row_with_only_its_first_cell_is_a_row(read):
    assert read(TABLE + "far west,,\n")["shop"][-1] == "far west"
    assert read('a,b\n1,x\n2,"y\nSource: z"\n')["b"] == ["x", "y\nSource: z"]


def test_short_rows_need_their_option_and_a_cut_file_is_still_refused(read):
    content = "day,amount,note\n1,2.5\n2,3.5,late\n3\n"
    with pytest.raises(CatleafError, match=r"line 2: 2 cells.*--short-rows"):
        read(content)
    assert read(content, short_rows=True) == {
        "day": [1, 2, 3],
        "amount": [2.5, 3.5, None],
        "note": [None, "late", None],
    }
    with pytest.raises(CatleafError, match=r"line 5: 2 cells.*cut off"):
        read(content + "4,4.", short_rows=True)


@pytest.mark.parametrize("delimiter", [*DELIMITERS, " "])
@pytest.mark.parametrize("quoted", [False, True])
def test_the_row_names_of_r(read, delimiter, quoted):
    names = [f"car {n}" if quoted else n + 1 for n in range(24)]
    rows = [[f'"{name}"' if quoted else name, *row] for name, row in zip(names, ROWS, strict=True)]
    assert read(lines([NAMES, *rows], delimiter)) == {"unnamed_1": names} | EXPECTED


@pytest.mark.parametrize(
    "content",
    ["n,price\n1,12,5\n2,13,75\n", "n,who\n1,Lee, Ann\n2,Roy, Bo\n", "id;a\n1;x;p\n2;x;q\n", "a;b\nx;1;2\nx;3;4\n"],
)
def test_a_delimiter_inside_every_row_is_not_taken_for_row_names(read, content):
    with pytest.raises(CatleafError, match="line 2: 3 cells"):
        read(content)


QUESTIONS = ["Which shop?", "How much did it sell?", "Did it win?"]


@pytest.mark.parametrize("delimiter", DELIMITERS)
def test_more_header_rows(read, delimiter):
    ids = [f'"{{""ImportId"":""QID{n}""}}"' for n in range(3)]
    assert read(lines([NAMES, QUESTIONS, ids, *ROWS], delimiter)) == EXPECTED
    assert read(lines([NAMES, ["----", "-----", "---"], *ROWS], delimiter)) == EXPECTED
    content = lines([NAMES, QUESTIONS, *ROWS], delimiter)
    with pytest.warns(CatleafWarning, match=r"line 2: skipped 1 row.*'Which shop\?'.*--data-row"):
        assert read(content) == EXPECTED
    assert read(content, data_row=3) == EXPECTED
    with pytest.raises(CatleafError, match="not below the header"):
        read(content, data_row=1)


@pytest.mark.parametrize("units", [["", "$", "-"], ["", "[kg]", ""]])
def test_a_row_with_one_unit_and_nothing_else(read, units):
    with pytest.warns(CatleafWarning, match="line 2: skipped 1 row"):
        assert read(lines([NAMES, units, *ROWS])) == EXPECTED


def test_a_first_row_with_gaps_or_a_rare_value_is_data(read):
    assert read(lines([NAMES, ["west", "NA", "?"], *ROWS]))["shop"][0] == "west"
    assert read(lines([NAMES, ["west", "unknown", "unknown"], *ROWS]), missing=["unknown"])["shop"][0] == "west"


@pytest.mark.parametrize(
    "content",
    [
        lines([NAMES, *ROWS], " "),
        "".join(f"{shop:>8} {sales:>7}   {won:<5}\n" for shop, sales, won in [NAMES, *ROWS]),
        lines([NAMES, *ROWS], " ").replace(".", ","),
        lines([NAMES, *ROWS], " ") + "\nPrinted on a Monday morning\n",
        lines([NAMES, ["----", "-----", "---"], *ROWS], " ") + "\n(24 rows affected)\n",
        lines([NAMES, *ROWS], ", "),
    ],
    ids=["single", "aligned", "decimal commas", "closing line", "as many words as columns", "after commas"],
)
def test_spaces_between_columns(read, content):
    assert read(content) == EXPECTED


def test_tables_drawn_with_bars(read):
    header, *rows = ("| " + " | ".join(map(str, row)) + " |\n" for row in [NAMES, *ROWS])
    rule = "+------+-------+-----+\n"
    assert read("".join([rule, header, rule, *rows, rule, "24 rows in set (0.00 sec)\n"])) == EXPECTED
    assert read("".join([header, "|:---|---:|---:|\n", *rows])) == EXPECTED


def test_spaces_that_separate_nothing_or_an_empty_cell(read):
    assert read("full name\nAnn Lee\nBo Roy\n") == {"full name": ["Ann Lee", "Bo Roy"]}
    assert read("a b c\n1  3\n4 5 6\n7 8 9\n", delimiter="space")["b"] == [None, 5, 8]
    assert read('a b c\n"x, y" 2 3\n"z" 5 6\n')["a"] == ["x, y", "z"]


@pytest.mark.parametrize("delimiter", DELIMITERS)
def test_quotes_after_backslashes(read, delimiter):
    rows = [["n", "note"], [1, r'"say \"hi\", ok"'], [2, r'"a \"b\" c"'], [3, r'"C:\\tmp\\"'], [4, r"D:\new"]]
    assert read(lines(rows, delimiter))["note"] == ['say "hi", ok', 'a "b" c', "C:\\tmp\\", r"D:\new"]
    assert read(lines([["n", "path"], [1, '"C:\\tmp\\"'], [2, r'"\""a\"""']], delimiter))["path"] == [
        "C:\\tmp\\",
        r"\"a\"",
    ]


def test_a_backslash_far_down_names_its_option(read, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 512)
    content = "n,note\n" + "1,ok\n" * 300 + '2,"a \\"b\\" c"\n'
    with pytest.raises(CatleafError, match=r"line 302.*--backslash-quotes"):
        read(content)
    assert read(content, backslash_quotes=True)["note"][-1] == 'a "b" c'


@pytest.mark.parametrize("address", ["1 Main St\nTown, State", "a\u2028b, c\nd, e", "Flat 2\n"])
def test_valid_quoting_draws_no_warning(read, address):
    assert read(f'n,address\n1,"{address}"\n2,x\n')["address"] == [address.strip(), "x"]
    assert read(f'who,address\nAnn,"{address}"\nBo,x\n')["address"] == [address.strip(), "x"]


@pytest.mark.parametrize("delimiter", DELIMITERS)
def test_text_with_no_header(read, delimiter):
    rows = [[f"p{n}x", ("red", "blue")[n % 2], ("yes", "no", "no")[n % 3]] for n in range(30)]
    for content in (rows, [row[1:] for row in rows], [["2024-01-02", "a"], ["2024-01-03", "b"]]):
        with pytest.raises(CatleafError, match=r"line 1 looks like data.*--names"):
            read(lines(content, delimiter))
    assert len(read(lines([row[1:] for row in rows], delimiter), names=["colour", "won"])["won"]) == 30
    with pytest.warns(CatleafWarning, match="its 'yes' is also a value"):
        read(lines([row[::2] for row in rows], delimiter))


def test_a_basket_names_its_columns_for_their_values(read):
    assert read("who,milk,tea\na,milk,\nb,,tea\nc,milk,tea\n")["milk"] == ["milk", None, "milk"]


ARFF = "% made up\n@RELATION shops\n@attribute shop string\n@attribute sales real\n@attribute won {0,1}\n@data\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ARFF + lines(ROWS), "is an ARFF file"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 9\n", "git lfs pull"),
        ("outs:\n- md5: ab\n  path: t.csv\n", "dvc pull"),
        ("<!DOCTYPE html><p>Sign in", "XML or HTML"),
    ],
)
def test_what_is_no_table_is_named(read, content, message):
    with pytest.raises(CatleafError, match=message):
        read(content)


@pytest.mark.parametrize("stray", ["\0", "\0\0", "\0" * 501, "\0" * 502])
@pytest.mark.parametrize("shift", ["", " "])
def test_a_stray_nul_is_not_taken_for_utf16(read, stray, shift):
    with pytest.raises(CatleafError, match="holds NUL bytes"):
        read(shift + TABLE + stray)


def test_the_advice_for_arff_works(read):
    assert read(ARFF + lines(ROWS), names=NAMES, header_row=6) == EXPECTED


def saved(book):
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def test_merged_cells_are_filled_but_a_title_is_not(read):
    sheet = (book := openpyxl.Workbook()).active
    for row in [["Sales"], ["area", "q1", "q2"], ["north", 1, 2], [None, 3, 4], ["south", 5], [None, 7, 8]]:
        sheet.append([None, *row])
    for cells in "B1:D1", "B3:B4", "B5:B6", "C5:D5":
        sheet.merge_cells(cells)
    assert read(saved(book)) == {"area": ["north", "north", "south", "south"], "q1": [1, 3, 5, 7], "q2": [2, 4, 5, 8]}


def test_a_sheet_has_margins_too(read):
    with pytest.warns(CatleafWarning, match="continue the header"):
        assert read(workbook(data=[NAMES, QUESTIONS, *ROWS, [], ["Made by the sales team"]])) == EXPECTED


def with_stored(content, value):
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(buffer := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(
                name, old.read(name).replace(b"<v />", b"<v/>").replace(b"<v></v>", b"<v/>").replace(b"<v/>", value)
            )
    return buffer.getvalue()


def test_formulas_with_no_stored_value_are_named(read):
    content = workbook(other=[["=1+1"]], **{"R&D": [["n", "twice"], [1, "=A2*2"], [2, "=A3*2"]]})
    for unstored in content, with_stored(content, b"<v>0</v>"):
        with pytest.warns(CatleafWarning, match="no stored value.*in 'twice'"):
            assert read(unstored)["twice"] == [None, None]
    assert read(with_stored(content, b"<v>4</v>"))["twice"] == [4, 4]


@pytest.mark.parametrize("total", ["Total,,66\n", "Grand Total,12,66\n\nSource: ledger\n", "Summe:,,66"])
def test_a_total_below_ids_is_skipped(read, total):
    content = lines([["id", "shop", "sales"], *([n, "north", n] for n in range(12))])
    assert read(content + total) == read(content)
    assert read(TABLE + "Total,3.5,1\n")["shop"][-1] == "Total"


@pytest.mark.parametrize(("cell", "total"), [("1.5", "18"), ("€1.200,50", "€14.406,00"), ("-3", "-36")])
def test_a_total_below_names_is_skipped_if_it_adds_up(read, cell, total):
    content = "shop;town;sales\n" + "".join(f"{name}'s;Ayr;{cell}\n" for name in "ABCDEFGHIJKL")
    assert read(f"{content}Total;;{total}\n") == read(content)
    assert read(f"{content}Total;Ayr;{cell}\n")["shop"][-1] == "Total"


@pytest.mark.parametrize("delimiter", ["^", "~", "\x01", "::"])
def test_a_rare_delimiter_is_named_and_not_read_as_one_column(read, delimiter):
    content = TABLE.replace(",", delimiter)
    with pytest.raises(CatleafError, match=r"seems to be separated by .*--delimiter"):
        read(content)
    assert read(content, delimiter=delimiter[0]) == EXPECTED
    assert read("at\n12:30\n13:45\n") == {"at": ["12:30", "13:45"]}


def test_rows_that_resemble_a_header_or_a_closing_line_are_kept(read):
    assert read("0,1\n0,0\n0,1\n10,1\n") == {"0": [0, 0, 10], "1": [0, 1, 1]}
    assert read(TABLE + "far west\n", short_rows=True)["shop"][-1] == "far west"
    assert read(TABLE + "(24 rows)\n", short_rows=True) == EXPECTED


def test_comments_above_the_rows(read):
    assert read("# " + TABLE.replace(",", " ")) == EXPECTED
    for comment in ("# north, south, east\n", "# north, south, east, and no others\n# made today\n"):
        assert read(comment + TABLE) == EXPECTED
    assert read("# of calls,shop\nNA,north\n2,south\n") == {"# of calls": [None, 2], "shop": ["north", "south"]}
    with pytest.raises(CatleafError, match="--header-row"):
        read("Shops: north, south, east, west\nshop,sales\n" + "north,1\n" * 40, data_row=2)


@pytest.mark.parametrize("filler", [["", 0, 0], ["", "$0.00", "#DIV/0!"], ["", "0,0%", "FALSE"], ["", "", 0]])
@pytest.mark.parametrize("at", [12, 24])
def test_filler_rows_are_skipped_and_reported(read, filler, at):
    with pytest.warns(CatleafWarning, match=f"skipped 40 filler rows of blanks and zeros, from line {at + 2}"):
        assert read(lines([NAMES, *ROWS[:at], *[filler] * 40, *ROWS[at:]], ";")) == EXPECTED


def test_real_rows_of_zeros_stay(read):
    scattered = [row for real in ROWS for row in (real, ["", 0, 0], ["", 0, 0])]
    for rows in (scattered, [*ROWS, *[["north", 0, 0]] * 48], [["", *row[1:]] for row in [*ROWS, *[[0] * 3] * 48]]):
        assert len(read(lines([NAMES, *rows]))["won"]) == 72
    assert len(read(lines([NAMES, *ROWS, *[["", 0, 0]] * 48]), as_text=True)["won"]) == 72


ANSWERS = [[("pro", "free")[n % 2], f"remark {'x' * n}x", ("good", "fair", "poor")[n % 3]] for n in range(24)]


@pytest.mark.parametrize(
    "questions", [["Plan?", "Any remarks?", "Rating"], ["Ihr aktueller Tarif", "Anmerkung", "Ihre Bewertung"]]
)
def test_questions_above_nothing_but_text_are_skipped(read, questions):
    with pytest.warns(CatleafWarning, match="skipped 1 row that seemed to continue the header"):
        assert len(read(lines([["Q1", "Q2", "Q3"], questions, *ANSWERS]))["Q1"]) == 24


def test_a_first_row_of_rare_answers_stays(read):
    assert len(read(lines([["Q1", "Q2", "Q3"], ["team", "Why ask?", "superb"], *ANSWERS]))["Q1"]) == 25


def test_rows_may_end_where_most_rows_above_them_end(read):
    rows = "id,name,note,seen\n" + "".join(f"{at},n{at},\\N,\n" for at in range(60)) + "60,x,late,yes\n"
    assert read(rows + "61,y\n")["name"][-2:] == ["x", "y"]
    for broken in ("61\n", "61,y,late\n", "61,y"):
        with pytest.raises(CatleafError, match="line 63"):
            read(rows + broken)
