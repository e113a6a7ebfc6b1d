"""List the priors and their settings."""

import inspect
import textwrap
from dataclasses import fields

from priorzoo.commands.common import Parser


def main(argv: list[str]) -> int:
    Parser("priorzoo priors", description=__doc__).parse_args(argv)

    from priorzoo.models.settings import describe
    from priorzoo.models.zoo import ALL_PRIORS, PRIORS

    for name, kind in ALL_PRIORS.items():
        needs = sorted(kind.needs) if name in PRIORS else ["all-traits"]
        print(name + "".join(f"  (needs --{need})" for need in needs))
        summary = (inspect.getdoc(kind) or "").split("\n\n")[0].removesuffix("::")
        print(textwrap.fill(" ".join(summary.split()), 110, initial_indent="  ", subsequent_indent="  "))
        for declared in fields(kind):
            default = "" if declared.default is None else f" (default: {describe(declared.default)})"
            print(f"    {declared.name:20}{declared.metadata['meaning']}{default}")
        print()
    print('Use --set KEY=VALUE. A number fixes a setting; a distribution, as in "inclusion=Beta(1, 99)", is learned.')
    return 0
