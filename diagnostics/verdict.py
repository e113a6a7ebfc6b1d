"""Whether a fit can be trusted, in plain words."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

TITLES = {
    "convergence": "Convergence",
    "agreement": "Chain agreement",
    "divergences": "Divergences",
    "prior": "Prior against data",
    "sensitivity": "Prior sensitivity",
    "structure": "Background and kinship",
    "transform": "Trait scale",
    "outliers": "Outliers",
    "residuals": "Residuals",
    "shared noise": "Shared noise",
    "calibration": "Calibration",
    "loo": "Cross-validation",
    "ld": "LD",
    "estimates": "Estimates",
}
MARKS = {"ok": "ok", "note": "note", "problem": "PROBLEM"}


@dataclass(frozen=True)
class Check:
    """A "problem" puts the findings in doubt. A "note" is worth knowing, and does not."""

    name: str
    status: Literal["ok", "note", "problem"]
    finding: str
    advice: str = ""

    @property
    def title(self) -> str:
        return TITLES[self.name]

    def __str__(self) -> str:
        return f"{self.title}: {self.finding} {self.advice}".strip()


@dataclass(frozen=True, eq=False, repr=False)
class Verdict:
    """Every check that applies to a fit. `verdict["outliers"]` is the one of that name.

    Attributes:
        converged: by the stopping rule, which alone sets a command's exit status.
        tables: the numbers behind the checks, by name.
    """

    converged: bool
    checks: list[Check]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def problems(self) -> list[Check]:
        return [check for check in self.checks if check.status == "problem"]

    @property
    def notes(self) -> list[Check]:
        return [check for check in self.checks if check.status == "note"]

    @property
    def ranked(self) -> list[Check]:
        """Problems first, then notes."""
        return [*self.problems, *self.notes, *(check for check in self.checks if check.status == "ok")]

    @property
    def trusted(self) -> bool:
        """Whether no check found a problem."""
        return not self.problems

    @property
    def parameters(self) -> pd.DataFrame:
        """The R-hat and bulk effective sample size of each global parameter."""
        return self.tables.get("parameters", pd.DataFrame(columns=["parameter", "rhat", "ess"]))

    @property
    def headline(self) -> str:
        if not self.converged:
            return "Not converged: do not rely on these results."
        if self.trusted:
            return "Converged, and no check found a problem."
        count = "a problem" if len(self.problems) == 1 else f"{len(self.problems)} problems"
        return f"Converged, but the checks found {count}: read this before relying on the results."

    def __getitem__(self, name: str) -> Check:
        return {check.name: check for check in self.checks}[name]

    def __repr__(self) -> str:
        return "\n".join([self.headline, *(f"  [{MARKS[check.status]}] {check}" for check in self.ranked)])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Iterable[str], most: int = 3) -> str:
    """As in "a, b, c and 4 more"."""
    names = list(map(str, names))
    *first, last = names if len(names) <= most + 1 else [*names[:most], f"{len(names) - most:,} more"]
    return f"{', '.join(first)} and {last}" if first else last
