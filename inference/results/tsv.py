"""Tables for people and spreadsheets."""

from pathlib import Path

import polars as pl

FORMULA = r"^([=+@-].)"


def write_table(table: pl.DataFrame, path: Path) -> None:
    """Tab-separated, with all digits, NA for missing, and an apostrophe before text that a spreadsheet would run."""
    headings = pl.Series(table.columns).str.replace(FORMULA, "'$1")
    table = table.with_columns(pl.col(pl.String).str.replace(FORMULA, "'$1").replace("", None)).fill_nan(None)
    table.rename(dict(zip(table.columns, headings, strict=True))).write_csv(path, separator="\t", null_value="NA")
