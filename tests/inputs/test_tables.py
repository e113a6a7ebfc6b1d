import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.files.tables import read_table, select


@pytest.fixture
def read(tmp_path):
    def read(text, kind="sample"):
        path = tmp_path / "table.txt"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        table = read_table(path, kind)
        return select(table, table)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "FID\tIID\ty\n0\t007\t1.5\n0\tNA\tNA\n0\t3\t-2\n",
        "#fid iid  y\n0 007\t1.5\n 0 NA NA\n0\t3 -2 \n",
        "\ufeff#IID,y\r\n007,1.5\r\nNA,\r\n3,-2\r\n",
        "IID;y\n007;1,5\nNA;#N/A\n3;\N{MINUS SIGN}2\n",
        "Heights by sample ID,,\n\n,,\nIID,y,\n007, 1.5,\n,,\nNA,.,\n3,-2,\n",
        '"","y"\n"007",1.5\n"NA",NA\n"3",-2\n',
        ",y,Sample ID\n0,1.5,007\n1,,NA\n2,-2,3\n",
        "mouse y\n007 1.5\nNA nan\nmouse y\n3 -2\n# the end\n",
        "0 007 1.5\n0 NA -9\n0 3 -2\n",
    ],
)
def test_spellings_of_one_table_agree(read, text):
    table = read(text)
    assert list(table.index) == ["007", "NA", "3"]
    assert_array_equal(table, [[1.5], [np.nan], [-2]])


def test_gzip_and_full_precision(tmp_path):
    path = tmp_path / "table.tsv.gz"
    path.write_bytes(gzip.compress(b"SNP\tscore\nrs1\t1.2345678901234567e-30\n"))
    assert read_table(path, "variant").loc["rs1", "score"] == pytest.approx(1.2345678901234567e-30, rel=1e-15, abs=0)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="Cannot read"):
        read_table(path, "variant")


@pytest.mark.parametrize(("values", "code"), [((1, 2), -9), ((150, 900), -9), ((-2.5, 2.5), -9), ((-20, 20), -999)])
def test_a_code_far_from_the_values_is_missing(read, values, code):
    table = read(f"IID y\na {values[0]}\nb {values[1]}\nc {code}\n")
    assert_array_equal(table["y"], [*values, np.nan])
    assert table.attrs["missing_codes"] == {"y": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("IID y\na -12\nb 7\nc -9\n", "-9 for 'c'.*could be real"),
        ("IID y z\na 1 2\nb 3\n", "Line 3 .* 2 values for 3 columns"),
        ("IID,y\na,1,5\nb,2,5\n", "Line 2 .* 3 values for 2 columns"),
        ("IID,y\na,1\n,2\n", "Line 3 .* no ID"),
        ("IID y\na 1\nb 2\nc <0.5\n", "'<0.5' for 'c'"),
        ("IID;y\na;1,234\nb;2,500\n", "'1,234' for 'a'"),
        ("IID y\na 10%\nb 20%\n", "'10%' for 'a'"),
        ("IID sex\na male\nb Male\n", "may be one"),
        ("IID,site\na,New York\nb,New  York\n", "may be one"),
        ("IID y y\na 1 2\n", "repeated.*'y'"),
        ("IID y\n", "no rows"),
        ("", "No table"),
        ("IID y\na 1\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_ambiguous_tables_are_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_variant_table_does_not_lose_its_first_row_as_a_header(read):
    with pytest.raises(InputError, match="needs a header"):
        read("rs1 geneA\nrs2 geneB\n", "variant")


@pytest.mark.parametrize(
    "row", ["1,200.5;41.5;2,000", "1.200,5;41,5;2.000", "1\xa0200,5;41,5;2 000", "1'200.5;41.5;2'000"]
)
def test_thousands_are_read_where_they_are_plain(tmp_path, row):
    lines = (f"s{k};{value}\n" for k, value in enumerate(row.split(";")))
    (tmp_path / "y.csv").write_text("IID;y\n" + "".join(lines), encoding="utf-8")
    assert select(read_table(tmp_path / "y.csv", "sample"), ["y"])["y"].tolist() == [1200.5, 41.5, 2000]


def test_a_no_break_space_does_not_split_a_group(tmp_path):
    (tmp_path / "g.csv").write_text("variant,group\ns,gene one\nt,gene\xa0one\n", encoding="utf-8")
    assert read_table(tmp_path / "g.csv", "variant", text=True)["group"].tolist() == ["gene one"] * 2
