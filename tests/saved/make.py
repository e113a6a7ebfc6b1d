"""Save one small result of every kind, with what each of its accessors returned.

Run this once for a format, at the commit that released it, and never again: `python tests/saved/make.py`. Format 1 was
made at d30e1dd. A later commit would write its own files, and the tests would no longer be about a user's old results.
"""

import json
import shlex
import shutil
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd

import priorzoo as pz
from priorzoo.cli import main
from priorzoo.inference.results.storage import FORMAT_VERSION

ONE = "inputs/one/genotypes.bed inputs/one/phenotypes.tsv"
MANY = "inputs/many/genotypes.bed inputs/many/phenotypes.tsv --all-traits"
CASES = "inputs/cases/genotypes.bed inputs/cases/phenotypes.tsv"
SHORT = "--max-steps 40"  # Few draws keep the files small. These fits therefore have not converged.

SIMULATIONS = {
    "one": "--n 120 --p 24 --signals 2 --pve 0.6 --groups 4 --active-groups 2 --annotations 2 --test-samples 4",
    "cases": "--n 120 --p 16 --signals 1 --pve 0.6 --binary --test-samples 4",
    "many": "--n 80 --p 12 --signals 2 --pve 0.5 --traits 8 --hotspots 1 --hotspot-size 6 --test-samples 4",
    "loci": "--loci 40 --p 6 --intercept -2",
}
RESULTS = {
    "point_mass": f"fit {ONE} --covariates inputs/covariates.tsv --pcs 1 --tolerance 0.05",
    "enumerated": f"fit {ONE} --prior g-prior --region 1:30000-46000 --method exact",
    "background": f"fit {ONE} --prior bslmm {SHORT}",
    "one_group": f"fit {ONE} --prior horseshoe {SHORT}",
    "binary": f"fit {CASES} --prior spike-slab {SHORT}",
    "groups": f"fit {ONE} --prior group-spike-slab --groups inputs/one/groups.tsv {SHORT}",
    "codata": f"fit {ONE} --prior codata-spike-slab --annotations inputs/one/annotations.tsv {SHORT}",
    "finemap_genotypes": f"finemap {ONE} {SHORT}",
    "finemap_statistics": f"finemap --sumstats inputs/statistics.tsv --ld inputs/one/genotypes.bed {SHORT}",
    "finemap_scan": f"finemap {ONE} --scan --threshold 1e-4 --workers 1 {SHORT}",
    "finemap_traits": f"finemap inputs/one/genotypes.bed inputs/one_trait.tsv --all-traits --workers 1 {SHORT}",
    "hotspots": f"fit {MANY} --method gibbs {SHORT}",
    "variational": f"fit {MANY} --method variational",
    "tissues": f"fit {MANY} --prior cross-tissue {SHORT}",
    "torus": "torus -d inputs/loci/zscores.tsv --load_zval -annot inputs/loci/annotations.tsv",
    "torus_exact": "torus --genotypes inputs/many/genotypes.bed --expression inputs/many/phenotypes.tsv "
    "-gmap inputs/genes.tsv --no_dtss --exact",
    "study": "compare inputs/study.toml --workers 1",
}
STUDY = """replicates = 2
seed = 1

[scenario.sparse]
n = 80
p = 20
signals = 2
pve = 0.5
test_samples = 50

[scenario.real]
genotypes = "one/genotypes.bed"
phenotypes = "one/phenotypes.tsv"
folds = 2

[method.pve]
prior = "pve"
max_steps = 40

[method.lasso]
baseline = "lasso"
"""
# Each is an attribute of a fit, or a method with its arguments. A kind of fit that lacks one raises an InputError.
PROPERTIES = "converged variants marginal signals sparse_summary groups annotations pve m_eff model_size"
PROPERTIES += " pairs traits hotspots sharing"
METHODS = [
    ("intervals", {}),
    ("prior_odds", {}),
    ("median_model", {}),
    ("top_models", {}),
    *(("credible_sets", {"definition": definition}) for definition in ("signal", "marginal", "any", "all")),
    *(("discoveries", {"level": level}) for level in ("variant", "signal")),
]


def run(command):
    status = main(shlex.split(command))
    assert status in (0, 3), f"priorzoo {command} ended with status {status}."


def write_inputs():
    for name, options in SIMULATIONS.items():
        run(f"simulate {options} --seed 1 --out inputs/{name}")
    traits, new = (pd.read_table(f"inputs/one/{prefix}phenotypes.tsv", index_col=0) for prefix in ("", "test_"))
    traits.to_csv("inputs/one_trait.tsv", sep="\t")
    samples = traits.index.append(new.index).unique()
    rng = np.random.default_rng(1)
    covariates = {"age": rng.integers(20, 70, len(samples)), "sex": np.resize(["F", "M"], len(samples))}
    pd.DataFrame(covariates, samples).to_csv("inputs/covariates.tsv", sep="\t")

    data = pz.load(*ONE.split())
    counts = data.source.read(data.rows, np.arange(data.num_variants))
    r = np.corrcoef(counts, data.trait)[-1, :-1]
    z = r * np.sqrt((data.num_samples - 2) / (1 - r**2))
    data.variants.assign(z=z, n=data.num_samples).to_csv("inputs/statistics.tsv", sep="\t", index=False)

    many = pz.load(*MANY.split()[:2], all_traits=True)
    first = many.variants.iloc[0]
    genes = pd.DataFrame({"locus": list(many.traits), "chromosome": first["chromosome"], "tss": first["position"]})
    genes.to_csv("inputs/genes.tsv", sep="\t", index=False, header=False)
    pairs = pd.read_table("inputs/loci/statistics.tsv", index_col=["variant", "locus"])
    (pairs["effect"] / pairs["se"]).rename("z").to_csv("inputs/loci/zscores.tsv", sep="\t")
    Path("inputs/study.toml").write_text(STUDY)


def answers_of(fit, command):
    """What each accessor that this fit has returns, with the arguments that it was given."""
    study = next(name for name in SIMULATIONS if f"inputs/{name}/" in command)
    new = {"new": f"inputs/{study}/test_genotypes.bed"}
    new |= {"covariates": "inputs/covariates.tsv"} if "--covariates" in command else {}
    calls = [(name, None) for name in PROPERTIES.split() if hasattr(type(fit), name)]
    for name, arguments in [*calls, *METHODS, ("predict", new)]:
        try:
            value = getattr(fit, name) if arguments is None else getattr(fit, name)(**arguments)
        except pz.InputError as error:
            if "has no" not in str(error):
                raise
            continue
        if isinstance(value, pd.Series | pd.DataFrame):
            table = json.loads(pd.DataFrame(value).to_json(orient="split", double_precision=12))
            yield {"name": name, "arguments": arguments, "table": table}
        else:
            yield {"name": name, "arguments": arguments, "value": value}


def write_results():
    Path("answers").mkdir()
    for name, command in RESULTS.items():
        run(f"{command} --out {name}")
        for path in Path(name).rglob("fit.nc"):
            answers = list(answers_of(pz.open_fit(path.parent), command))
            Path("answers", "-".join(path.parent.parts) + ".json").write_text(json.dumps(answers))
    for path in list(Path().glob(".*.checkpoints")):
        shutil.rmtree(path)
    for path in list(Path().rglob("report.html")):  # These are most of a result's size, and nothing reads them back.
        path.unlink()


def without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def make(folder):
    folder.mkdir()  # This fails for a format that is already there.
    # A result records its command, so every path is relative.
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write_inputs()
        write_results()
        with tarfile.open(folder / "results.tar.xz", "w:xz") as archive:
            for path in sorted(Path().iterdir()):
                archive.add(path, filter=without_owner)


if __name__ == "__main__":
    make(Path(__file__).resolve().parent / f"format_{FORMAT_VERSION}")
