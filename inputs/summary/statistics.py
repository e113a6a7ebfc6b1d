"""Tables of association results, under the headings that each program gives them."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri_exp

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.files.sources import VARIANT_COLUMNS
from priorzoo.inputs.files.tables import as_counts, as_numbers, read_columns, respell_numbers
from priorzoo.inputs.files.text import HeadedText, plain
from priorzoo.inputs.labels import as_text, examples, origin
from priorzoo.inputs.summary.cases import LOG_ODDS

# Best first, as `plain` spells them.
TEXT = {
    "variant": "variant id markerid snp snpid markername marker variantid rsid",
    "rsid": "rsid",
    "chromosome": "chromosome chrom chr",
    "effect_allele": "effectallele ea a1",
    "other_allele": "otherallele nea oa noneffectallele a2 omitted a0",
    "reference": "ref",
    "alternative": "alt",
    "test": "test",
}
NUMBERS = {
    "position": "position basepairlocation pos genpos bp",
    "z": "z zscore zstat",
    "beta": "beta effect b logor",
    "odds_ratio": "oddsratio or hazardratio",
    "se": "se standarderror stderr logorse sebeta",
    "t": "tstat",
    "chi_square": "chisq",
    "p": "p pvalue pval",
    "log10p": "log10p neglog10pvalue neglog10p",
    "n": "n obsct nmiss samplesize",
    "cases": "ncase ncases ncas nca numcases casen",
    "controls": "nctrl ncontrol ncontrols nctrls ncon nco numcontrols controln",
    "frequency": "frequency effectallelefrequency eaf a1freq afallele2 freq1 af1",
    "info": "info infoscore imputationinfo impinfo machr2 minimac3r2 rsq r2 dr2",
}
ADDITIVE = r"(ADD(-WGR.*|-FIRTH|-SPA)?\.?)?$"
COUNTS = ("position", "n", "cases", "controls")
HEADINGS = {meaning: spellings.split() for meaning, spellings in (TEXT | NUMBERS).items()}
COLUMNS = [*VARIANT_COLUMNS, "rsid", "z", "se", "n", "cases", "controls", "frequency", "info", "reason"]
EFFECT_SCALES = dict.fromkeys(["oddsratio", "or", "logor", "logorse"], LOG_ODDS) | {"hazardratio": "log hazard ratio"}


def read_statistics(path: str | Path, columns: dict[str, str] | None = None) -> pd.DataFrame:
    """`COLUMNS` for every row of a file. `columns` gives the heading for a meaning, such as {"z": "Zscore_EUR"}."""
    headings = {*HEADINGS["variant"], *HEADINGS["chromosome"], "z", *map(plain, (columns or {}).values())}
    file = HeadedText(path, "variant", headings)
    meanings = _find_columns(file.names, columns or {}, str(path))
    chosen = {k: meaning in TEXT or meaning in COUNTS for meaning, k in meanings.items()}
    table, read = read_columns(file, chosen), list(chosen)
    return _standardise({meaning: table.iloc[:, read.index(k)] for meaning, k in meanings.items()}, str(path))


def as_statistics(given: Any, columns: dict[str, str] | None = None) -> pd.DataFrame:
    """Likewise for a path, a DataFrame, a Series of z-scores by variant, or an array of them."""
    if isinstance(given, str | Path):
        return read_statistics(given, columns)
    if isinstance(given, pd.DataFrame) and list(given) == COLUMNS:
        return given
    if not isinstance(given, pd.DataFrame):
        if np.ndim(given) != 1:
            raise InputError(f"z-scores must be a vector, a table or a file, not of shape {np.shape(given)}.")
        given = pd.Series(given).to_frame("z")
    where = origin(given, "the summary statistics")
    has_ids = not isinstance(given.index, pd.RangeIndex) and given.index.dtype.kind not in "iu"
    table = given.rename_axis("variant").reset_index() if has_ids and "variant" not in given else given
    meanings = _find_columns([str(name) for name in table], columns or {}, where)
    return _standardise({meaning: table.iloc[:, k].reset_index(drop=True) for meaning, k in meanings.items()}, where)


def _find_columns(names: list[str], given: dict[str, str], where: str) -> dict[str, int]:
    """The position of the column for each meaning that the table has."""
    spelled, found = [plain(name) for name in names], {}
    for meaning, name in given.items():
        if meaning not in HEADINGS:
            raise InputError(f"A column cannot be named for {meaning!r}. Choose from {', '.join(HEADINGS)}.")
        if name not in names and spelled.count(plain(name)) != 1:
            raise InputError(f"There is no column {name!r} in {where}. It has {examples(names, 30)}.")
        found[meaning] = names.index(name) if name in names else spelled.index(plain(name))
    headings = dict(HEADINGS)
    if "allele1" in spelled and "effect_allele" not in given:
        # SAIGE counts its second allele. REGENIE, BOLT-LMM and METAL count the one that they call Allele1.
        if "afallele2" in spelled:
            headings |= {"effect_allele": ["allele2"], "other_allele": ["allele1"]}
        elif "allele0" in spelled or {"markername", "effect"} & set(spelled):
            headings |= {"effect_allele": ["allele1"], "other_allele": ["allele0", "allele2"]}
        else:
            raise InputError(f"Which allele do the effects in {where} refer to? Name it: --column effect_allele=NAME.")
    elif "allele1" in spelled:
        headings["other_allele"] = ["allele0", "allele1", "allele2"]
    if {"beta", "odds_ratio", "se"} & set(given) and "z" not in given:
        del headings["z"]
    taken = set(found.values())
    for meaning, spellings in headings.items():
        places = [[k for k, own in enumerate(spelled) if own == word and k not in taken] for word in spellings]
        if meaning not in found and (best := next(filter(None, places), None)):
            if len(best) > 1:
                raise InputError(f"{where} has {len(best)} columns for {meaning}: {examples(names[k] for k in best)}.")
            found[meaning] = best[0]
    has_effect = found.keys() & {"beta", "odds_ratio"}
    if not (found.keys() & {"z", "t"} or has_effect and found.keys() & {"se", "p", "log10p"}):
        raise InputError(
            f"{where} needs z, or an effect with its standard error or p-value, but has {examples(names, 30)}. "
            "Name the column: --column z=NAME, or --column beta=NAME --column se=NAME."
        )
    return found


def _standardise(given: dict[str, pd.Series], where: str) -> pd.DataFrame:
    absent = pd.Series(np.nan, next(iter(given.values())).index)
    number = dict.fromkeys(NUMBERS, absent) | {
        name: (as_counts if name in COUNTS else as_numbers)(column, f"Column {column.name!r} of {where}")
        for name, column in given.items()
        if name in NUMBERS and name != "info"
    }
    number["info"] = _imputation_quality(given.get("info", absent))
    text = {name: pd.Series(as_text(given.get(name, absent).astype(object).fillna(""))) for name in TEXT}
    for name, low, high in [("se", 0, np.inf), ("odds_ratio", 0, np.inf), ("p", 0, 1), ("frequency", 0, 1)]:
        if (invalid := (number[name] < low) | (number[name] > high)).any():
            raise InputError(f"Column {given[name].name!r} of {where} cannot be {number[name][invalid].iloc[0]:g}.")
    z, beta = _z_scores(number, given.keys())
    effect, other = text["effect_allele"], text["other_allele"]
    if "effect_allele" not in given:
        effect = text["alternative"]
    if "other_allele" not in given:
        other = text["reference"].mask(effect.str.upper() == text["reference"].str.upper(), text["alternative"])
    position, chromosome = number["position"], text["chromosome"]
    if (position.dropna() % 1 != 0).any():
        raise InputError(f"Positions in {where} must be whole numbers, not {examples(position[position % 1 > 0])}.")
    position = position.fillna(-9 if "position" in given else pd.Series(absent.index + 1)).astype(np.int64)
    variant = text["variant"].mask(text["variant"] == "", text["rsid"])
    if (nameless := variant == "").any():
        places = (chromosome + ":" + position.astype(str) + ":" + other + ":" + effect).str.rstrip(":")
        variant = variant.mask(
            nameless, places if "chromosome" in given else absent.index.astype(str).to_series().values
        )
    tests = pd.Series(text["test"].unique())
    additive = text["test"].isin(tests[tests.str.normalize("NFKC").str.upper().str.match(ADDITIVE)])
    reason = np.select([~additive, ~np.isfinite(z)], ["not an additive test", "no finite statistic"], "")
    se = (beta / z).abs().where(lambda ratio: (ratio > 0) & (ratio < np.inf), number["se"])
    se = se if "chi_square" in given else number["se"].fillna(se)
    n = number["n"].fillna(number["cases"] + number["controls"])
    cases, controls = number["cases"].fillna(n - number["controls"]), number["controls"].fillna(n - number["cases"])
    values = [variant, chromosome, position, effect, other, text["rsid"], z, se, n, cases, controls]
    values += [number["frequency"], number["info"], reason]
    table = pd.DataFrame(dict(zip(COLUMNS, values, strict=True)))
    table.attrs = {"path": where, "named": bool(given.keys() & {"variant", "chromosome"})}
    table.attrs["effect_scale"] = _effect_scale(given)
    return table


def _imputation_quality(column: pd.Series) -> pd.Series:
    """From 0 to 1, or NaN. A VCF's INFO holds text, IMPUTE writes -1 for none, and MaCH's estimate can exceed 1."""
    if column.dtype.kind not in "biuf":
        codes, words = pd.factorize(column)
        numbers = respell_numbers(pd.Series(words, dtype=object).astype(str))
        column = pd.Series(np.append(numbers, np.nan)[codes], column.index)
    return column.astype(float).where(lambda quality: quality >= 0).clip(upper=1)


def _effect_scale(given: dict[str, pd.Series]) -> str:
    """What the headings say that the effects are the logarithm of, or an empty string."""
    headings = [plain(str(given[name].name)) for name in ("odds_ratio", "beta", "se") if name in given]
    unnamed = LOG_ODDS if "odds_ratio" in given else ""
    return next((EFFECT_SCALES[heading] for heading in headings if heading in EFFECT_SCALES), unnamed)


def _z_scores(number: dict[str, pd.Series], given: Any) -> tuple[pd.Series, pd.Series]:
    """And the effects. SAIGE's Tstat is a score, not a ratio, so a column of that name comes last."""
    with np.errstate(divide="ignore", invalid="ignore"):
        beta = number["beta"] if "beta" in given else np.log(number["odds_ratio"])
        log_p = (-np.log(10) * number["log10p"].abs()).fillna(np.log(number["p"]))
        if "z" in given:
            return number["z"], beta
        if not given & {"beta", "odds_ratio"}:
            return number["t"], beta
        if "chi_square" in given:  # where REGENIE corrects a test by Firth's method, it leaves the standard error
            return np.sign(beta) * np.sqrt(number["chi_square"]), beta
        return beta / number["se"] if "se" in given else -np.sign(beta) * ndtri_exp(log_p - np.log(2)), beta
