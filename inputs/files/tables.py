"""Users' text tables: phenotypes and covariates keyed by sample, groups and annotations keyed by variant."""

import csv
import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.labels import examples, require_unique

# Names of the ID column, best first, as `_plain` spells them.
KEYS = {
    "sample": ("iid", "sample", "sampleid", "individual", "individualid", "id"),
    "variant": ("variant", "variantid", "snp", "snpid", "rsid", "marker", "id"),
}
SEPARATORS = ("\t", ";", ",", " ")
MISSING_WORDS = ["", "NA", "na", "N/A", "n/a", "NaN", "nan", "NAN", "#N/A", "#NA", "<NA>", "NULL", "null", ".", "-"]
MISSING_CODES = (-9, -99, -999, -9999)
MAX_TITLE_LINES = 100
MAX_TABLE_BYTES = 2**30

_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"


def read_table(path: str | Path, kind: str, *, text: bool = False) -> pd.DataFrame:
    """A table indexed by its "sample" or "variant" IDs, which stay text. So do all columns if `text` is true."""
    lines = _read_lines(Path(path))
    start, separator, names = _find_header(lines, kind, path)
    plain = [_plain(name) for name in names]
    key = next((plain.index(name) for name in KEYS[kind] if name in plain), 0)

    tidy = io.StringIO()
    csv.writer(tidy).writerows(_checked_rows(lines, start, separator, names, key, path))
    if not tidy.tell():
        raise InputError(f"There are no rows below the header of {path}.")
    tidy.seek(0)
    table = pd.read_csv(
        tidy,
        names=range(len(names)),
        dtype=str if text else {key: str},
        na_values={column: MISSING_WORDS for column in range(len(names)) if column != key},
        keep_default_na=False,
        low_memory=False,
    )
    # An unnamed column is a spreadsheet's margin or the row numbers that R and pandas write.
    columns = [k for k, name in enumerate(names) if name and k != key and plain[k] != "fid"]
    table = table.set_index(key)[columns].set_axis([names[k] for k in columns], axis=1).rename_axis(kind)
    require_unique(table.columns, "column", str(path))
    table.attrs["path"] = str(path)
    return table


def select(table: pd.DataFrame, names: Iterable[str], *, missing_codes: bool = True) -> pd.DataFrame:
    """The named columns of a `read_table` table, as numbers where they hold numbers. Others may hold anything."""
    path, columns, num_codes = table.attrs["path"], {}, {}
    for name in names:
        matches = [name] if name in table else [own for own in table if own.lower() == name.lower()]
        if len(matches) != 1:
            raise InputError(f"There is no column {name!r} in {path}. It has {examples(table, 20)}.")
        column, where = table[matches[0]], f"Column {name!r} of {path}"
        if column.dtype.kind not in "biuf":
            column = _numbers_or_levels(column, where)
        columns[name] = _without_codes(column, where) if missing_codes and column.dtype.kind in "if" else column
        if count := int(column.count() - columns[name].count()):
            num_codes[name] = count
    selected = pd.DataFrame({name: column.array for name, column in columns.items()}, index=table.index)
    selected.attrs = {"path": path, "missing_codes": num_codes}
    return selected


def _read_lines(path: Path) -> list[str]:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            lines = file.readlines(MAX_TABLE_BYTES)
            if file.readline():
                raise InputError(f"{path} holds more than the limit of {MAX_TABLE_BYTES // 2**30} GiB of text.")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8, with tabs or commas between columns.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
    return lines


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _rows(lines: list[str], separator: str, path: str | Path) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with the number of its last line."""
    spaced = (line.replace("\t", " ").strip() for line in lines) if separator == " " else lines
    reader = csv.reader(spaced, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            fields = list(map(str.strip, row))
            if any(fields):
                yield reader.line_num, fields
    except csv.Error as error:
        raise InputError(f"Cannot read line {reader.line_num:,} of {path}: {error}.") from None


def _fits(fields: list[str], width: int) -> bool:
    return len(fields) >= width and not any(fields[width:])


def _find_header(lines: list[str], kind: str, path: str | Path) -> tuple[int, str, list[str]]:
    """How many lines lie above the data, the separator, and the column names."""
    keyed: list[tuple[int, str, list[str]]] = []
    unkeyed, ragged = keyed.copy(), keyed.copy()
    for separator in SEPARATORS:
        rows = list(_rows(lines[:MAX_TITLE_LINES], separator, path))
        has_key = [not set(map(_plain, fields)).isdisjoint(KEYS[kind]) for _, fields in rows] + [False]
        for k, (line, fields) in enumerate(rows):
            if not any(fields[1:]):
                continue
            header = (line, separator, fields[: max(j for j, field in enumerate(fields) if field) + 1])
            fits = k + 1 < len(rows) and _fits(rows[k + 1][1], len(header[2]))
            if has_key[k] and not has_key[k + 1]:
                (keyed if fits else ragged).append(header)
            elif fits and (kind == "sample" or not fields[0]):
                unkeyed.append(header)
    if keyed or ragged:
        return (keyed or ragged)[0]
    if not unkeyed:
        raise InputError(
            f"No table was found in {path}. It needs a header that names the ID column "
            f"{'IID' if kind == 'sample' else 'variant'} and at least one more, but starts {''.join(lines[:1])[:60]!r}."
        )
    line, separator, names = unkeyed[0]
    if not any(re.fullmatch(_NUMBER, name) or name in MISSING_WORDS for name in names[1:]):
        return line, separator, names
    # PLINK's tables need no header.
    ids = ["FID", "IID"] if len(names) > 2 else ["IID"]
    return line - 1, separator, ids + [f"column{k + 1}" for k in range(len(ids), len(names))]


def _checked_rows(
    lines: list[str], start: int, separator: str, names: list[str], key: int, path: str | Path
) -> Iterator[list[str]]:
    """The data rows. pandas would pad a short row, and so shift its values into the wrong columns."""
    for line, fields in _rows(lines[start:], separator, path):
        if fields[0].startswith("#") and not (_fits(fields, len(names)) and any(fields[1:])):
            continue
        if not _fits(fields, len(names)):
            problem = f"has {len(fields)} values for {len(names)} columns. Write NA for a missing value"
        elif not fields[key] or "\n" in fields[key]:
            problem = "has no ID, or a quote that is not closed"
        else:
            if fields[: len(names)] != names:
                yield fields[: len(names)]
            continue
        raise InputError(f"Line {start + line:,} of {path} {problem}: {lines[start + line - 1].strip()[:80]!r}.")


def _numbers_or_levels(column: pd.Series, where: str) -> pd.Series:
    """Numbers that are spelled another way, or else text that is safe to read as levels."""
    text = column.map(lambda value: unicodedata.normalize("NFC", str(value)), na_action="ignore").astype(object)
    words = pd.Series(text.dropna().unique(), dtype=object)
    spelled = words.str.replace("\N{MINUS SIGN}", "-")
    commas = spelled[spelled.str.contains(",")]
    if not spelled.str.contains(".", regex=False).any() and not commas.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").all():
        spelled = spelled.str.replace(",", ".")
    is_number = spelled.str.fullmatch(_NUMBER)
    if is_number.all():
        return text.map(dict(zip(words, spelled.astype(float), strict=True))).astype(float)
    if (is_number | spelled.str.fullmatch(r"\W{0,3}\d[\d.,'\s]*\W{0,3}")).mean() >= 0.5:
        word = words[~is_number].iloc[0]
        raise InputError(
            f"{where} holds numbers, but has {word!r} for {(text == word).idxmax()!r}. Write plain numbers such as "
            "1234.5, and NA for a missing value; or, if these are categories, start each with a letter."
        )
    folded = words.str.normalize("NFKC").str.casefold().str.replace(r"[\s\0]|\.$", "", regex=True)
    if not folded.is_unique:
        respelled = examples(words[folded.duplicated(keep=False)])
        raise InputError(f"{where} has levels that may be one: {respelled}. Spell them alike, or clearly apart.")
    return text


def _without_codes(column: pd.Series, where: str) -> pd.Series:
    """Read -9 and its like as missing when no real value comes near them."""
    coded = column.isin(MISSING_CODES)
    if not coded.any():
        return column
    lowest, highest = column[~coded].min(), column[~coded].max()
    plausible = lowest - (highest - lowest) / 2 if lowest < 0 else 0
    if plausible <= -9 and (column == -9).any():
        raise InputError(
            f"{where} has -9 for {(column == -9).idxmax()!r}, and other values from {lowest:g} to {highest:g}, so "
            "-9 could be real or a code for missing. Write NA if it is missing, and -9.000001 if it is real."
        )
    return column.mask(coded & (column < plausible))
