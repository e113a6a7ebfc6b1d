"""Whether a fit can be trusted, in plain words."""

from dataclasses import dataclass

import pandas as pd

from priorzoo.inference.results.fit import Fit


@dataclass(frozen=True)
class Verdict:
    """`parameters` has the R-hat and bulk effective sample size of each global parameter."""

    converged: bool
    headline: str
    problems: list[str]
    advice: str
    parameters: pd.DataFrame

    def __str__(self) -> str:
        return "\n".join([self.headline, *(f"  - {problem}" for problem in self.problems), self.advice]).strip()


def diagnose(fit: Fit) -> Verdict:
    """Judge the fit by the stopping rule."""
    summary = fit.summary
    if summary["method"] == "variational":
        from priorzoo.diagnostics.many_traits import diagnose_variational

        return diagnose_variational(fit)
    rows = [(name, found["rhat"], round(found["ess"])) for name, found in summary["mixing"].items()]
    parameters = pd.DataFrame(rows, columns=["parameter", "rhat", "ess"])
    if not fit.converged:
        advice = "Run it again with a larger budget (--max-steps), or use the tuned kernel if this was NUTS."
        return Verdict(False, "Not converged: do not rely on these results.", summary["problems"], advice, parameters)
    if summary["method"] == "exact":
        return Verdict(
            True, "Exact: every model was listed, so PPIs and effects have no Monte Carlo error.", [], "", parameters
        )
    headline = f"Converged: {summary['chains']} chains agree on the global parameters"
    for column, name in (("ppi", "PPI"), ("weight", "weight")):
        if column in fit.tables.get("pairs", fit.variants):
            headline += f", and no {name} has a Monte Carlo error above {summary['largest_mcse']:.3f}"
    return Verdict(True, f"{headline}.", [], "", parameters)
