"""The scale of a fit's effects, in words. Each function reads the contents of summary.json."""

from typing import Any

STEPS = {
    "additive": "per allele",
    "dominant": "for one or two effect alleles against none",
    "recessive": "for two effect alleles against fewer",
}


def effect_scale(summary: dict[str, Any]) -> str:
    """The scale of `effect` in the tables of variants and of credible sets."""
    data = summary["data"]
    if "effect_units" in data:
        return data["effect_units"]
    if data["trait"]["binary"]:
        units = "liability (probit) SDs"
    elif transform := data["trait"].get("transform"):
        units = f"{transform} of the trait, at its own spread,"
    else:
        units = "trait units"
    return f"{units} {STEPS[data['coding']]}"


def marginal_effect_scale(summary: dict[str, Any]) -> str:
    """The scale of `effect` in the marginal scan."""
    data = summary["data"]
    if "effect_units" in data:
        return "the units of the given statistics"
    if data["trait"]["binary"]:
        return f"risk difference {STEPS[data['coding']]}, from least squares on the 0/1 trait"
    return effect_scale(summary)
