"""Delimited text as users save it: any common separator, gzipped or not, with titles and empty rows."""

import csv
import gzip
import re
import tempfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain, dropwhile, islice
from pathlib import Path

import pandas as pd

from priorzoo.inputs.errors import InputError

# Names of the ID column, best first, as `plain` spells them.
KEYS = {
    "sample": ("iid", "sample", "sampleid", "individual", "individualid", "id"),
    "variant": ("variant", "variantid", "snp", "snpid", "rsid", "marker", "id"),
}
SEPARATORS = ("\t", ";", ",", " ")
MISSING_WORDS = ["", "NA", "na", "N/A", "n/a", "NaN", "nan", "NAN", "#N/A", "#NA", "<NA>", "NULL", "null", ".", "-"]
TOTALS = {"Total", "TOTAL", "total", "Grand Total"}  # the row that a spreadsheet adds
MAX_TITLE_LINES = 100
MAX_TABLE_BYTES = 2**32
NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"

# A wide row is one long field under the wrong separator, which the search for the header tries.
csv.field_size_limit(2**31 - 1)


def plain(name: str) -> str:
    """A heading without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


def read_columns(
    path: str | Path, kind: str, choose: Callable[[list[str]], dict[int, bool]], headings: Collection[str] = ()
) -> pd.DataFrame:
    """The columns under a header that names the ID of a `kind`, or one of `headings`.

    `choose` maps the names to the positions of the columns to read, each with whether it must stay text. Unless there
    are `headings`, the first is the ID, which every row needs and in which no word means missing.
    """
    lines = _lines(Path(path))
    head = list(islice(lines, MAX_TITLE_LINES))
    start, separator, names = _find_header(head, kind, headings or KEYS[kind], path)
    chosen = choose(names)
    key = None if headings else next(iter(chosen))
    rows = _checked_rows(chain(head[start:], lines), start, separator, names, key, path)
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as tidy:
        csv.writer(tidy).writerows([fields[k] for k in chosen] for fields in rows)
        if not tidy.tell():
            raise InputError(f"There are no rows below the header of {path}.")
        tidy.seek(0)
        table = pd.read_csv(
            tidy,
            names=list(chosen),
            dtype={k: str for k, is_text in chosen.items() if is_text},
            na_values={k: MISSING_WORDS for k in chosen if k != key},
            keep_default_na=False,
            low_memory=False,
        )
    return table.set_axis([names[k] for k in chosen], axis=1)


def read_rows(path: str | Path) -> Iterator[tuple[int, list[str]]]:
    """The numbered rows of a file that needs no header, less comments, a title, and a spreadsheet's empty margins."""
    lines = _lines(Path(path))
    head = list(islice(lines, MAX_TITLE_LINES))
    widths = {}
    for separator in SEPARATORS:
        counts = sorted(len(fields) for _, fields in _rows(head, separator, path) if not fields[0].startswith("#"))
        widths[separator] = counts[len(counts) // 2] if counts else 0
    separator = next((separator for separator, width in widths.items() if width > 1), "\t")
    top = [fields for _, fields in _rows(head, separator, path)]
    margin = min((next(k for k, field in enumerate(fields) if field) for fields in top), default=0)
    width = max((max(k for k, field in enumerate(fields) if field) + 1 for fields in top[-2:]), default=0) - margin
    rows = ((line, fields[margin:]) for line, fields in _rows(chain(head, lines), separator, path))

    def is_title(row: tuple[int, list[str]]) -> bool:
        words = [field for field in row[1] if field]
        return (len(words) == 1 < width or " " in words[0] or (separator == " " and len(words) > width)) and not (
            re.fullmatch(NUMBER, words[-1]) and re.fullmatch(NUMBER, words[len(words) // 2])
        )

    for line, fields in dropwhile(is_title, rows):
        while fields and not fields[-1]:
            fields.pop()
        if fields and (not fields[0].startswith("#") or plain(fields[0]) in ("fid", "iid", "chr", "chrom")):
            yield line, fields


def _lines(path: Path) -> Iterator[str]:
    too_long = f"{path} holds more than the limit of {MAX_TABLE_BYTES // 2**30} GiB of text. Split it by chromosome."
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(too_long)
        opener = gzip.open if path.suffix.lower() in (".gz", ".bgz") else open
        with opener(path, "rt", encoding="utf-8-sig") as file:
            size = 0
            for line in file:
                if (size := size + len(line)) > MAX_TABLE_BYTES:
                    raise InputError(too_long)
                yield line.replace("\N{NO-BREAK SPACE}", " ")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8, with tabs or commas between columns.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None


def _rows(lines: Iterable[str], separator: str, path: str | Path) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with the number of its last line."""
    spaced = (line.replace("\t", " ").strip() for line in lines) if separator == " " else lines
    reader = csv.reader(spaced, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            fields = list(map(str.strip, row))
            if any(fields) and fields[0] not in TOTALS:
                yield reader.line_num, fields
    except csv.Error as error:
        raise InputError(f"Cannot read line {reader.line_num:,} of {path}: {error}.") from None


def _fits(fields: list[str], width: int) -> bool:
    return len(fields) >= width and not any(fields[width:])


def _find_header(
    lines: list[str], kind: str, headings: Collection[str], path: str | Path
) -> tuple[int, str, list[str]]:
    """How many lines lie above the data, the separator, and the column names."""
    keyed: list[tuple[int, str, list[str]]] = []
    unkeyed, ragged = keyed.copy(), keyed.copy()
    for separator in SEPARATORS:
        rows = list(_rows(lines, separator, path))
        has_key = [not set(map(plain, fields)).isdisjoint(headings) for _, fields in rows] + [False]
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
            f"No table was found in {path}. It needs a header that names the column "
            f"{'IID' if kind == 'sample' else kind} and at least one more, but starts {''.join(lines[:1])[:60]!r}."
        )
    line, separator, names = unkeyed[0]
    if not any(re.fullmatch(NUMBER, name) or name in MISSING_WORDS for name in names[1:]):
        return line, separator, names
    # PLINK's tables need no header.
    ids = ["FID", "IID"] if len(names) > 2 else ["IID"]
    return line - 1, separator, ids + [f"column{k + 1}" for k in range(len(ids), len(names))]


def _checked_rows(
    lines: Iterable[str], start: int, separator: str, names: list[str], key: int | None, path: str | Path
) -> Iterator[list[str]]:
    """The data rows. pandas would pad a short row, and so shift its values into the wrong columns."""
    for line, fields in _rows(lines, separator, path):
        if fields[0].startswith("#") and not (_fits(fields, len(names)) and any(fields[1:])):
            continue
        if not _fits(fields, len(names)):
            problem = f"has {len(fields)} values for {len(names)} columns. Write NA for a missing value"
        elif key is not None and (not fields[key] or "\n" in fields[key]):
            problem = "has no ID, or a quote that is not closed"
        else:
            if fields[: len(names)] != names:
                yield fields
            continue
        raise InputError(f"Line {start + line:,} of {path} {problem}: {separator.join(fields)[:80]!r}.")
