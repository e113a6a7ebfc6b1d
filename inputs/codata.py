"""Groups and annotations, joined to the variants that are kept."""

from typing import Any

import numpy as np
import pandas as pd

from priorzoo.inputs.columns import encode, find_levels, independent_basis
from priorzoo.inputs.errors import InputError
from priorzoo.inputs.files.sources import Source
from priorzoo.inputs.labels import as_frame, as_text, examples, locate, take


def join_groups(groups: Any, source: Source, kept: np.ndarray) -> tuple[pd.Categorical, dict[str, int]]:
    """The group of each kept variant, and counts for the record. A variant without a group forms its own."""
    table, counts, path = _join(groups, "group", source, kept)
    named = [name for name in table if name.lower() == "group"] or list(table)
    if len(named) != 1:
        raise InputError(f"One column of groups is needed, or one named 'group', but {path} has {examples(table, 10)}.")
    alone = table[named[0]].isna().to_numpy()
    if alone.all():
        raise InputError(f"None of the variants that are fitted has a group in {path}.")
    labels = np.empty(len(table), object)
    labels[~alone] = as_text(table[named[0]][~alone].to_numpy())
    labels[alone] = "ungrouped:" + source.variants["variant"].to_numpy(object)[kept][alone]
    joined = pd.Categorical(labels, categories=pd.unique(labels))
    return joined, counts | {"groups": len(joined.categories), "variants_given_their_own_group": int(alone.sum())}


def join_annotations(annotations: Any, source: Source, kept: np.ndarray) -> tuple[pd.DataFrame, dict[str, int]]:
    """Float annotations (kept variant, annotation) of full rank beside an intercept, and counts for the record."""
    table, counts, path = _join(annotations, "annotation", source, kept)
    if table.columns.empty:
        raise InputError(f"There is no annotation column in {path}.")
    absent = table.isna().any(axis=1).to_numpy()
    if absent.any():
        raise InputError(
            f"{absent.sum():,} of {len(table):,} variants lack a value in {path}: "
            f"{examples(source.variants['variant'][kept][absent])} in {examples(table.columns[table.isna().any()])}. "
            "Give every variant a value, such as 0 where an annotation does not apply."
        )
    encoded = encode(table, find_levels(table), path)
    _, redundant = independent_basis(encoded)
    if redundant:
        causes = "; ".join(f"{name!r} is {reason}" for name, reason in list(redundant.items())[:10])
        raise InputError(f"Over the variants that are fitted, annotation {causes}. Remove such columns from {path}.")
    return encoded, counts


def _join(values: Any, name: str, source: Source, kept: np.ndarray) -> tuple[pd.DataFrame, dict[str, int], str]:
    table = as_frame(values, name)
    keyed = "variant" in table
    if keyed:
        table = table.set_index("variant")
    keyed = keyed or table.index.name == "variant"
    # Columns of a bare array have no names to join on, unless the table gives their numbers as variants.
    table.attrs["labelled"] = keyed or (table.attrs["labelled"] and source.variants_named)
    ids = pd.Index(source.variants["variant"])
    if keyed:
        rows = locate(ids[kept], source.name, table, "variant")
    else:
        rows = locate(ids, source.name, table, "variant")[kept]
    return take(table, rows), {"rows": len(table), "variants_matched": int((rows >= 0).sum())}, table.attrs["path"]
