"""A folder of files as one table."""

import numpy as np
import pandas as pd
import pytest

from catleaf import CatleafError, read_table
from tests.helpers import churn


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "parquet"])
def test_parts_read_as_the_whole_does(tmp_path, suffix):
    def write(frame, path):
        getattr(frame, f"to_{suffix.split('.')[0]}")(path, index=False)

    frame = churn(120)
    frame.loc[:9, "spend"] = None
    (tmp_path / "parts").mkdir()
    write(frame, tmp_path / f"whole.{suffix}")
    for number, (start, stop) in {1: (0, 0), 2: (0, 10), 10: (10, 70), 11: (70, 120)}.items():
        order = frame.columns[:: -1 if number == 10 else 1]
        write(frame[start:stop][order], tmp_path / f"parts/part-{number}.{suffix}")
    for name in "_SUCCESS", ".part-2.crc", f"part-3.{suffix}":
        (tmp_path / "parts" / name).write_text("\n" if "3" in name else "x")
    pd.testing.assert_frame_equal(read_table(tmp_path / "parts"), read_table(tmp_path / f"whole.{suffix}"))


def test_folder_names_are_columns(tmp_path):
    frame = churn(60).assign(plan=lambda table: table.plan.replace({"pro": "a/b c"}))
    frame.to_parquet(tmp_path / "parts", partition_cols=["plan"])
    assert (
        read_table(tmp_path / "parts").set_index("customer").plan.to_dict()
        == frame.set_index("customer").plan.to_dict()
    )


def test_stored_types_that_differ_lose_nothing(tmp_path):
    pd.DataFrame({"key": [2**60 + 1], "code": [7], "amount": [1]}).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"key": [2.0], "code": ["x"], "amount": [0.5]}).to_parquet(tmp_path / "b.parquet")
    table = read_table(tmp_path, categorical=["code"])
    assert table.to_dict("list") == {"key": [str(2**60 + 1), "2"], "code": ["7", "x"], "amount": [1, 0.5]}


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("a,c\nx,1\n", "only one has 'b', 'c'"),
        ("a;b\nx;1\n", "differ in their format"),
        ("a,b\nx,1\ny,2,3\nz,1\n", "2.csv, line 3"),
    ],
)
def test_a_file_that_does_not_belong_is_named(tmp_path, second, message):
    with pytest.raises(CatleafError, match="holds no data"):
        read_table(tmp_path)
    (tmp_path / "1.csv").write_text("a,b\nx,1\n")
    (tmp_path / "2.csv").write_text(second)
    with pytest.raises(CatleafError, match=message):
        read_table(tmp_path)


def test_flags_and_narrow_floats_join_and_what_would_be_misread_is_refused(tmp_path):
    pd.DataFrame({"flag": [True], "key": np.float32([0.1])}).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"flag": [1], "key": [0.1]}).to_parquet(tmp_path / "b.parquet")
    assert read_table(tmp_path).to_dict("list") == {"flag": [1, 1], "key": [0.1, 0.1]}
    pd.DataFrame({"flag": [1], "key": ["1,5"]}).to_parquet(tmp_path / "c.parquet")
    with pytest.raises(CatleafError, match="'key' is stored as decimal numbers in some files"):
        read_table(tmp_path)
    (tmp_path / "c.parquet").rename(tmp_path / "b.parquet~")
    with pytest.raises(CatleafError, match="several kinds"):
        read_table(tmp_path)


def test_commands_take_a_folder_and_name_the_file_of_a_bad_cell(cli, tmp_path):
    (tmp_path / "parts").mkdir()
    for seed in range(3):
        churn(100, seed).to_csv(f"parts/{seed}.csv", index=False)
    cli("fit", "parts", "--target", "Churn", "--method", "leaf", "--no-validate", "-o", "m")
    cli("predict", "m", "parts", "-o", "out.parquet")
    assert pd.read_parquet("out.parquet").row.tolist() == list(range(1, 301))
    assert "inside the folder" in cli("predict", "m", "parts", "-o", "parts/out.csv", status=1).err
    churn(3).assign(months=[1, "many", 3]).to_csv("parts/3.csv", index=False)
    assert "parts, 3.csv, line 3, column 'months'" in cli("predict", "m", "parts", status=1).err
