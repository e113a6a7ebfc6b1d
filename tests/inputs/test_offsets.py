"""The .loco files here are laid out as REGENIE's documentation and source say."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import priorzoo as pz
from priorzoo.inputs.files.offsets import offset_of, read_offsets

IDS = ["1", "A_1", "007", "other", "m2"]
SAMPLES = pd.Index(["m2", "A_1", "007", "1"], name="sample")
CHROMOSOMES = [str(number) for number in range(1, 24)]
TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 23)).round(6), IDS, CHROMOSOMES)
NAMES = [f"{sample}_{sample}" for sample in IDS]


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_loco(name, table=TABLE, names=NAMES):
    rows = [["FID_IID", *names], *([label, *column.astype(object).fillna("NA")] for label, column in table.items())]
    text = "".join(" ".join(map(str, row)) + " \n" for row in rows).encode()
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    return name


def assert_read(given, trait="height"):
    offsets = read_offsets(given, SAMPLES, trait)
    assert offsets.index.equals(SAMPLES)
    assert list(offsets) == CHROMOSOMES
    np.testing.assert_allclose(offsets.to_numpy(), TABLE.loc[SAMPLES])


@pytest.mark.parametrize("name", ["fit_1.loco", "fit_1.loco.gz"])
@pytest.mark.parametrize("family", ["{}_", "0_", "fam_", "big_fam_", ""])
def test_loco_ids_may_hold_underscores(name, family):
    assert_read(write_loco(name, names=[family.format(sample) + sample for sample in IDS]))


def test_a_title_above_a_loco_is_passed_over():
    path = Path(write_loco("fit.loco"))
    path.write_text(f"Step 1 of the height study\n\n{path.read_text()}")
    assert_read(path)


def test_the_end_of_a_strangers_id_is_not_one_of_ours():
    write_loco("fit.loco", names=["B_1_B_1", *NAMES[1:]])
    with pytest.raises(pz.InputError, match="no offset for 1 of the study's 4 samples: '1'"):
        read_offsets("fit.loco", SAMPLES, "height")


def test_only_the_studys_samples_need_predictions():
    assert_read(write_loco("fit.loco", TABLE.drop("other").reindex(IDS)))
    with pytest.raises(pz.InputError, match="no offset on chromosome 1 for 1 of the study's 4 samples: 'm2'"):
        read_offsets(write_loco("fit.loco", TABLE.drop("m2").reindex(IDS)), SAMPLES, "height")


@pytest.mark.parametrize("folder", ["{}/step 1/", "step 1/", "", "/moved/away/", "C:\\moved\\"])
@pytest.mark.parametrize("name", ["step 1/fit_pred.list", "step 1/renamed.txt"])
def test_a_list_gives_the_traits_file_wherever_the_folder_is(folder, name, tmp_path):
    write_loco("step 1/fit_1.loco", -TABLE)
    write_loco("step 1/fit_2.loco.gz")
    folder = folder.format(tmp_path)
    Path(name).write_text(f"weight {folder}fit_1.loco\r\nHeight {folder}fit_2.loco.gz\r\n\r\n")
    assert_read(name)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("weight fit_1.loco", "but has 0. Its traits are 'weight'"),
        ("height fit_1.loco\nheight fit_2.loco", "but has 2"),
        ("height /moved/fit_2.loco", "does not exist"),
        ("height /moved/a/fit_1.loco\nweight /moved/b/fit_1.loco", "does not exist"),
        ("", "but has 0"),
    ],
)
def test_a_list_never_gives_another_traits_file(lines, message):
    write_loco("fit_1.loco")
    Path("fit_pred.list").write_text(lines)
    with pytest.raises(pz.InputError, match=message):
        read_offsets("fit_pred.list", SAMPLES, "height")


@pytest.mark.parametrize("prefix", ["", "chr", "Chr0"])
def test_tables_and_data_frames(prefix):
    table = TABLE.add_prefix(prefix)
    with_ids = table.assign(FID="f", IID=IDS).reset_index(drop=True)
    table.to_csv("offsets.csv", index_label="IID", sep=";", decimal=",")
    with_ids.to_csv("offsets.tsv.gz", sep="\t", index=False)
    for given in (table, with_ids, "offsets.csv", Path("offsets.tsv.gz"), TABLE.rename(columns=int)):
        assert_read(given)


def test_sex_chromosomes_share_regenies_last_row():
    offsets = read_offsets(write_loco("fit.loco"), SAMPLES, "height")
    for label, column in {"chr02": "2", "chrX": "23", "PAR1": "23", "23": "23"}.items():
        np.testing.assert_array_equal(offset_of(offsets, label), TABLE.loc[SAMPLES, column])
    # In a table, 23 may be an autosome.
    for given, label in [("fit.loco", "MT"), (TABLE, "X")]:
        with pytest.raises(pz.InputError, match=f"no offset for chromosome '{label}'"):
            offset_of(read_offsets(given, SAMPLES, "height"), label)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (TABLE.to_numpy(), "a file or a DataFrame"),
        (TABLE.reset_index(drop=True), "Row numbers cannot be joined"),
        (TABLE.assign(chr1=0), "A chromosome name is repeated"),
        (TABLE.rename({"other": "m2"}), "A sample name is repeated"),
        (TABLE.assign(X=np.inf), "no offset on chromosome X"),
        (TABLE.assign(X="high"), "must hold numbers"),
        ("absent.loco", "Cannot read absent.loco"),
    ],
)
def test_bad_offsets_are_refused(given, message):
    with pytest.raises(pz.InputError, match=message):
        read_offsets(given, SAMPLES, "height")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("FID_IID 1_1 m2_m2\n1 0.1 0.2\n2 0.1", "Line 3 of fit.txt has 1 predictions for 2 samples"),
        ("FID_IID 1_1 m2_m2\n1 0.1 high", "Line 2 of fit.txt must hold numbers"),
        ("FID_IID 1_1 m2_m2\n0 0.1 0.2", "not its .prs"),
        ("FID_IID 1_1 m2_m2\n", "no rows"),
        ("1 0.1 0.2\nm2 0.3 0.4", "needs a header"),
        ("", "No table was found"),
    ],
)
def test_bad_files_are_refused(text, message):
    Path("fit.txt").write_text(text)
    with pytest.raises(pz.InputError, match=message):
        read_offsets("fit.txt", SAMPLES, "height")
