"""Each file is written here as its program's documentation or source says, with none of the reader's code."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import priorzoo as pz
from priorzoo.inputs.files import kinship
from priorzoo.inputs.files.kinship import read_kinship
from priorzoo.inputs.files.sources import from_matrix

IDS = ["m3", "m10", "007", "a-1", "m1", "NA", "m2"]
GENOTYPED = ["m1", "a-1", "m3", "NA", "007", "m2"]
ROWS = np.array([0, 1, 2, 3, 4])
FACTORS = np.random.default_rng(0).normal(size=(7, 20))
K = FACTORS @ FACTORS.T / 20
TABLE = pd.DataFrame(K, IDS, IDS)
IN_FILE_ORDER = TABLE.loc[GENOTYPED, GENOTYPED].to_numpy()
EXPECTED = IN_FILE_ORDER[:5, :5]
SHAPES = {"square": list(K), "square0": list(np.tril(K)), "triangle": [K[i, : i + 1] for i in range(7)]}
PAIRS = [(i, j) for i in range(7) for j in range(i + 1)]


@pytest.fixture(autouse=True)
def beside_the_ids(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("k.grm.id", "k.rel.id"):
        write(name, [[f"family{k // 2}", sample] for k, sample in enumerate(IDS)])


def write(name, rows):
    text = "".join("\t".join(map(str, row)) + "\n" for row in rows).encode()
    Path(name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    return name


def read(given, genotyped=GENOTYPED, rows=ROWS):
    source = from_matrix(np.zeros((len(genotyped), 1)), samples=genotyped)
    matrix = read_kinship(given, source, rows, pd.Index(genotyped)[rows])
    assert matrix.dtype == np.float64
    np.testing.assert_array_equal(matrix, matrix.T)
    return matrix


def refusal(given, **study):
    with pytest.raises(pz.InputError) as error:
        read(given, **study)
    return str(error.value)


@pytest.mark.parametrize("name", ["k.grm.bin", "k", Path("k")])
def test_gcta_binary(name):
    np.array([K[pair] for pair in PAIRS], "<f4").tofile("k.grm.bin")
    np.testing.assert_array_equal(read(name), EXPECTED.astype(np.float32))


@pytest.mark.parametrize("name", ["k.grm.gz", "k.grm"])
def test_gcta_text_counts_from_one(name, monkeypatch):
    monkeypatch.setattr(kinship, "PAIRS_AT_ONCE", 5)
    write(name, [(i + 1, j + 1, "2.000000e+01", K[i, j]) for i, j in PAIRS])
    np.testing.assert_allclose(read(name), EXPECTED)


@pytest.mark.parametrize("triangles", [[1], [-1], [1, -1]])
def test_gcta_sparse_counts_from_zero(triangles):
    write("k.grm.sp", [(*pair[::step], K[pair]) for step in triangles for pair in PAIRS if K[pair] > 0.05])
    assert 5 < np.sum(EXPECTED > 0.05) < 25
    np.testing.assert_allclose(read("k.grm.sp"), EXPECTED * (EXPECTED > 0.05))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("encoding", ["k.rel", "k.rel.gz", "<f4", "<f8"])
def test_plink(shape, encoding):
    if encoding.startswith("<"):
        np.concatenate(SHAPES[shape]).astype(encoding).tofile("k.rel.bin")
    else:
        write(encoding, SHAPES[shape])
    np.testing.assert_allclose(read("k"), EXPECTED, rtol=1e-7)


@pytest.mark.parametrize("header", [["#FID", "IID"], ["#IID"], ["#FID", "IID", "SID"], ["#IID", "SID"]])
def test_plink_2_heads_its_ids(header):
    write("k.rel.id", [header, *([sample if "IID" in name else "0" for name in header] for sample in IDS)])
    np.testing.assert_allclose(read(write("k.rel", K)), EXPECTED)


def test_a_matrix_without_ids_follows_the_genotype_file():
    np.save("k.npy", IN_FILE_ORDER)
    for given in (write("k.cXX.txt", IN_FILE_ORDER), write("k.sXX.txt.gz", IN_FILE_ORDER), "k.npy", IN_FILE_ORDER):
        np.testing.assert_allclose(read(given, rows=np.array([1, 3, 5])), IN_FILE_ORDER[1::2, 1::2])
    assert "6 samples in the study but 5 in" in refusal(write("k.cXX.txt", EXPECTED))


def test_a_pedigree_of_whole_numbers_has_no_header():
    np.testing.assert_array_equal(read(write("k.txt", np.eye(6, dtype=int))), np.eye(5))


@pytest.mark.parametrize("pattern", ["{sample}", "{number}", "2019-{number}"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"index_label": "IID", "sep": "\t"},
        {"index_label": "strain"},
        {"index_label": False, "sep": " ", "quoting": 2},  # R's write.table
        {"index": False},
        {"header": False},
        {"sep": ";", "decimal": ",", "lineterminator": "\r\n", "encoding": "utf-8-sig"},
    ],
)
def test_labelled_tables(options, pattern):
    names = {sample: pattern.format(sample=sample, number=7 - k) for k, sample in enumerate(IDS)}
    TABLE.rename(index=names, columns=names).to_csv("k.csv", **options)
    np.testing.assert_allclose(read("k.csv", [names[sample] for sample in GENOTYPED]), EXPECTED)


def test_columns_are_matched_to_rows_by_name():
    shuffled = TABLE[IDS[::-1]]
    shuffled.assign(FID="f", IID=IDS, Remarks="seen").reset_index(drop=True).to_csv("k.csv")
    respelled = TABLE.rename(columns={"007": "X007", "a-1": "a.1"})
    for given in (shuffled, "k.csv", respelled, pd.DataFrame(K, IDS), pd.DataFrame(K, columns=IDS)):
        np.testing.assert_allclose(read(given), EXPECTED)
    assert "only the columns 'other'" in refusal(TABLE.rename(columns={"m1": "other"}))


def test_row_numbers_are_not_taken_for_ids_that_count_from_one():
    pd.DataFrame(IN_FILE_ORDER).to_csv("k.csv")
    for given in ("k.csv", pd.DataFrame(IN_FILE_ORDER)):
        assert "Row numbers cannot be joined" in refusal(given, genotyped=list("123456"))


def test_genotypes_without_ids_take_those_of_the_trait():
    trait = pd.Series([1.0, 4.0, 2.0, 3.0, 7.0, np.nan], GENOTYPED)
    data = pz.Data(np.array([[0], [1], [2], [1], [0], [1]]), trait)
    for given in (TABLE, IN_FILE_ORDER):
        np.testing.assert_allclose(read_kinship(given, data.source, data.rows, data.samples), EXPECTED)


def changed(row, column, value):
    table = TABLE.copy()
    table.loc[row, column] = value
    return table


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.drop(index="m1", columns="m1"), "no row for 1 of the study's 5 samples: 'm1'"),
        (TABLE.add_prefix("z").add_prefix("z", axis=0), "No sample is shared"),
        (TABLE.rename(index={"m10": "m1"}, columns={"m10": "m1"}), "repeated"),
        (TABLE.iloc[:-1], "must be a square matrix"),
        (TABLE.iloc[:, :-1], "must be a square matrix"),
        (changed("m1", "m3", 0.9), "must be symmetric, but .* has 0.9 for 'm1' and 'm3'"),
        (changed("m1", "m3", np.nan), "must be finite, but .* has nan for 'm1' and 'm3'"),
        (changed("m1", "m1", np.inf), "must be finite"),
        (changed("m1", "m1", 0), "not distances"),
        (TABLE.astype(object).assign(m3="high"), "numbers"),
    ],
)
def test_bad_tables_are_refused(table, message):
    table.to_csv("k.csv")
    for given in (table, "k.csv"):
        with pytest.raises(pz.InputError, match=message):
            read(given)


@pytest.mark.parametrize(
    ("name", "rows", "message"),
    [
        ("k.cXX.txt", IN_FILE_ORDER[:-1], "has 5 rows of 6 values"),
        ("k.cXX.txt", [], "no kinship matrix"),
        ("k.cXX.txt", [*IN_FILE_ORDER[:-1], [0.1, 0.2]], "line 6 of k.cXX.txt has 2 values"),
        ("k.rel", SHAPES["triangle"][:-1], "truncated or does not match its 7 IDs"),
        ("k.rel", K[:-1, :-1], "line 1 has 6 values, not 7"),
        ("k.rel", changed("m3", "m1", 0.9).to_numpy(), "must be symmetric"),
        ("k.grm.gz", [(i + 1, j + 1, 20, K[i, j]) for i, j in PAIRS[:-1]], "each pair once"),
        ("k.grm.gz", [(i, j, 20, K[i, j]) for i, j in PAIRS], "from 1 to 7: it has 0"),
        ("k.grm.gz", [], "must hold the numbers"),
        ("k.grm.sp", [(i + 1, j + 1, K[i, j]) for i, j in PAIRS], "from 0 to 6: it has 7"),
        ("k.grm.sp", [(i, j, K[i, j]) for i, j in PAIRS if i != j], "each sample with itself"),
        ("k.grm.sp", [(i, j, 20, K[i, j]) for i, j in PAIRS], "the first has 4"),
        ("k.grm.sp", [("m1", "m1", 1)], "must hold the numbers"),
        ("k.grm.sp", [*((i, j, K[i, j]) for i, j in PAIRS), (0, 4, 0.9)], "must be symmetric"),
        ("k.grm.bin", K, "truncated or does not match its 7 IDs"),
        ("k.npy", K, "Cannot read"),
        ("other.rel", K, "in other.rel.id"),
    ],
)
def test_bad_files_are_refused(name, rows, message):
    assert message in refusal(write(name, rows))


def test_an_absent_file_is_refused():
    assert "There is no kinship file absent" in refusal("absent")


def test_too_many_samples_are_refused_before_any_is_read():
    many = [f"s{k}" for k in range(20_001)]
    assert "up to 20,000 samples, and the study has 20,001" in refusal("absent", genotyped=many, rows=np.arange(20_001))
    assert "in text may have up to 20,000" in refusal(write("k.txt", np.zeros((2, 20_100))))


def test_a_study_is_taken_from_a_larger_sparse_matrix():
    write("k.grm.id", [(sample, sample) for sample in [*GENOTYPED, *range(30_000)]])
    write("k.grm.sp", [(k, k, 1) for k in range(30_006)])
    np.testing.assert_array_equal(read("k"), np.eye(5))
