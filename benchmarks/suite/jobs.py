"""What is timed. As in `timeit`, a job is text, so that listing the jobs imports nothing of the product."""

from collections.abc import Iterator
from math import inf
from pathlib import Path
from typing import NamedTuple

SIZES = ("small", "large")
PYTHON = ("python cold", "python compiled")
USUAL = (*PYTHON, "command warm")
EVERY = (*PYTHON, "python warm", "command cold", "command warm")


class Job(NamedTuple):
    """Both interfaces run in the folder of the inputs.

    Attributes:
        inputs: the name of a set in inputs.py, or the absolute path of a folder.
        python: an expression, which may use `pz`, `np`, `pd`, `out` and `scale` (1 or 10).
        command: a line of bash, which may use $out and $scale. `out` is a free path beside those of the other jobs.
        setup: statements that come before each call of `python`, and are not timed.
        batch: jobs with the same batch and inputs share a process and a compile cache.
        small, large: the runs to measure at each size, as far as the job has their interface.
        patience: by size, the CPU seconds of a cold call beyond which it is not repeated.
    """

    name: str
    inputs: str
    python: str = ""
    command: str = ""
    setup: str = ""
    batch: str = ""
    small: tuple[str, ...] = USUAL
    large: tuple[str, ...] = USUAL
    patience: tuple[float, float] = (inf, 20)

    def runs(self, size: str) -> list[str]:
        return [run for run in getattr(self, size) if getattr(self, run.split()[0])]

    def in_full(self) -> "Job":
        return self._replace(batch="", small=EVERY, large=self.large and EVERY, patience=(inf, inf))


PRIORS = """mixed pve spike-slab g-prior ssvs spike-slab-lasso spike-slab-t bslmm ridge lasso student-t
    strawderman-berger normal-beta-prime horseshoe horseshoe-plus regularised-horseshoe r2d2""".split()  # noqa: SIM905
CODATA_PRIORS = {
    "groups": ["group-spike-slab", "group-lasso", "grouped-horseshoe", "hierarchical-grouped-horseshoe"],
    "annotations": ["codata-spike-slab", "codata-horseshoe"],
}
MANY_TRAIT_PRIORS = """hotspot shared-beta spike-beta independent multiplicative multi-horseshoe row-spike-slab
    cross-tissue""".split()  # noqa: SIM905
GENOTYPE_FILES = [f"genotypes.{suffix}" for suffix in ("bed", "pgen", "bgen", "vcf", "vcf.gz", "bcf", "raw", "traw")]
GENOTYPE_FILES += ["dosages.vcf", "by-sample.tsv", "by-variant.csv"]

FILES = "genotypes.bed phenotypes.tsv --trait y"
LOAD = "pz.load('genotypes.bed', 'phenotypes.tsv', 'y')"
DATA = f"data = {LOAD}"
OWN_PRIOR = """
import numpyro.distributions as dist

class NormalGamma(pz.GlobalLocal):
    def local_scales(self, predictors):
        with predictors.plate():
            return pz.hyper("local_variance", dist.Gamma(0.5, 0.5)) ** 0.5
"""


def fit(name: str, prior: str, inputs: str = "study", method: str = "auto", many: bool = False, **given: str) -> Job:
    """Of the trait y, or of `many` traits. `given` are options that `pz.load` and the command share."""
    table, given = ("traits.tsv", given) if many else ("phenotypes.tsv", {"trait": "y"} | given)
    flags = " ".join([f"--{key} {value}" for key, value in given.items()] + ["--all-traits"] * many)
    return Job(
        name,
        inputs,
        f"pz.fit(data, {prior!r}, method={method!r})",
        f"priorzoo fit genotypes.bed {table} {flags} --prior {prior} --method {method} --out $out",
        f"data = pz.load('genotypes.bed', {table!r}, all_traits={many}, **{given})",
        large=PYTHON,
    )


def priors() -> Iterator[Job]:
    for prior in PRIORS:
        job = fit(f"prior {prior}", prior)
        yield job._replace(small=EVERY, large=EVERY) if prior == "mixed" else job
    for kind, names in CODATA_PRIORS.items():
        yield from (fit(f"prior {prior}", prior, **{kind: f"{kind}.tsv"}) for prior in names)
    yield from (fit(f"prior {prior}", prior, "tissues", many=True) for prior in MANY_TRAIT_PRIORS)
    yield from (fit(f"prior {prior}, binary", prior, trait="case") for prior in ("mixed", "pve", "horseshoe"))
    yield Job("prior of one's own", "study", "pz.fit(data, NormalGamma())", setup=f"{DATA}\n{OWN_PRIOR}")


def analyses() -> Iterator[Job]:
    yield fit("fit, many samples", "pve", "tall")
    yield fit("fit, exact", "spike-slab", "tall", "exact", region="1:1-11000")
    yield fit("fit, NUTS", "horseshoe", method="nuts", region="1:1-23000")._replace(large=())
    yield fit("fit, many traits", "hotspot", "expression", many=True)
    yield Job("demo", "study", command="priorzoo demo --out $out", small=EVERY, large=())
    command = f"priorzoo finemap {FILES} --out $out"
    yield Job("finemap", "study", "pz.finemap(data)", command, DATA, small=EVERY, large=EVERY)
    yield Job(
        "finemap, summary statistics",
        "locus",
        "pz.finemap(data)",
        "priorzoo finemap --sumstats z.tsv --ld ld.npy --out $out",
        "data = pz.SummaryData('z.tsv', 'ld.npy')",
        large=PYTHON,
    )
    yield Job(
        "finemap, regions",
        "genome",
        "pz.finemap_genome(data, out, regions='regions.tsv')",
        f"priorzoo finemap {FILES} --regions regions.tsv --out $out",
        DATA,
        large=PYTHON,
    )
    yield Job("finemap, scan", "genome", "pz.finemap_genome(data, out)", f"{command} --scan", DATA, large=PYTHON)
    compare = "priorzoo compare study.toml --out $out"
    yield Job("compare", "study", "pz.compare('study.toml')", compare, large=PYTHON)
    outlier = "data = pz.load('genotypes.bed', 'phenotypes.tsv', 'outlying'); fit = pz.fit(data, 'pve')"
    yield Job("kfold", "study", "pz.kfold(fit, data, folds=2)", setup=outlier)
    yield Job("simulate_world", "study", "pz.simulate_world('relatives', n=400, p=1000 * scale)")
    ranks = "pz.simulation_ranks('spike-slab', data, replicates=11 * scale)"
    yield Job("simulation_ranks", "study", ranks, setup="data = pz.simulate(170, 13, 2, 0.3).data")
    loci = "fit = pz.torus(pz.simulate_loci(intercept=-3, num_loci=13 * scale, num_variants=17).pairs)"
    yield Job("torus_exact", "study", "pz.torus_exact(fit)", setup=loci)
    yield Job("prior_predictive", "study", "pz.prior_predictive('horseshoe', data).summary()", setup=DATA)


def calls(batch: str, inputs: str, named: dict[str, str], setup: str = "") -> Iterator[Job]:
    """Cheap Python calls that share a process."""
    return (Job(name, inputs, python, setup=setup, batch=batch) for name, python in named.items())


def readers() -> Iterator[Job]:
    """Predicting is the command that does least besides reading genotypes."""
    for file in GENOTYPE_FILES:
        command = f"priorzoo predict fit {file} --out $out"
        yield Job(f"read {file}", "genome", LOAD.replace("genotypes.bed", file), command, batch="read")

    def load(*arguments: str) -> str:
        return f"pz.load('genotypes.bed', {', '.join(arguments)})"

    one = "'phenotypes.tsv', 'y'"
    filters = {
        "read, with filters": load(one, "maf=0.1, max_missing=0.1, max_sample_missing=0.1"),
        "read, dominant coding": load(one, "coding='dominant'"),
        "read, with 10 PCs": load(one, "pcs=10"),
    }
    yield from calls("read", "genome", filters)
    by_sample = {"read phenotypes": load(one), "read covariates": load(one, "'covariates.csv'")}
    yield from calls("read", "cohort", by_sample | {"read a list to keep": load(one, "keep='keep.txt'")})
    yield from calls("read", "expression", {"read many traits": load("'traits.tsv', all_traits=True")})
    by_variant = {"read many variants": load(one)}
    by_variant |= {f"read {kind}": load(one, f"{kind}='{kind}.tsv'") for kind in CODATA_PRIORS}
    for file in ("z.tsv", "gwas.glm.linear", "gwas.regenie", "gwas-ssf.tsv.gz"):
        by_variant[f"read statistics, {file}"] = f"pz.GenomeStatistics({file!r}, 'genotypes.bed', n=9700)"
    yield from calls("read", "panel", by_variant)
    files = ("ld.npy", "ld.txt", "ld-named.tsv", "genotypes.bed")
    yield from calls("read", "locus", {f"read LD, {file}": f"pz.SummaryData('z.tsv', {file!r})" for file in files})


def torus() -> Iterator[Job]:
    marks, maps = "annotations='annotations.gz'", "variant_map='snps.tsv', gene_map='genes.tsv'"
    layouts = {
        "z-scores": (f"'zscores.gz', {marks}, layout='zscores'", "zscores.gz --zval -annot annotations.gz"),
        "MatrixEQTL, maps": (
            f"'matrixeqtl.tsv', layout='matrixeqtl', {maps}",
            "matrixeqtl.tsv -smap snps.tsv -gmap genes.tsv",
        ),
        "FastQTL": ("'fastqtl.tsv', layout='fastqtl'", "fastqtl.tsv --fastqtl"),
        "Bayes factors": ("'factors.tsv', layout='bayes_factors'", "factors.tsv --bf"),
        "Parquet, ash": ("'zscores.parquet', grid='adaptive'", "zscores.parquet --zval --ash"),
        "LD blocks": ("'gwas.tsv', ld_blocks='blocks.bed'", "gwas.tsv --ld_blocks blocks.bed"),
        "continuous marks": (
            "'zscores.gz', 'continuous.tsv', layout='zscores'",
            "zscores.gz --zval -annot continuous.tsv",
        ),
        "grid of factors": ("", "grid.tsv -est_grid 3"),
        "-qtl -dump_pip": ("", "zscores.gz --zval -qtl -dump_pip $out"),
        "-dump_prior": ("", "zscores.gz --zval -dump_prior $out"),
    }
    for name, (python, command) in layouts.items():
        yield Job(
            f"torus, {name}", "loci", python and f"pz.torus({python})", f"priorzoo torus -d {command}", "", "read"
        )
    fitted = "fit = pz.torus('zscores.gz', 'annotations.gz', layout='zscores')"
    command = "priorzoo torus -d zscores.gz --zval -annot annotations.gz --out $out"
    yield Job("save_torus", "loci", "pz.save_torus(fit, out)", command, fitted, "read")
    tables = "fit.loci, fit.pairs, fit.table('grid'), fit.discoveries(), fit.priors(), fit.priors('gene1')"
    yield Job("TorusFit, its tables", "loci", tables, setup=fitted, batch="read")
    command = "priorzoo torus --genotypes genotypes.bed --expression genes.tsv -gmap tss.tsv --window 100000"
    python = "pz.torus(pz.scan_cis('genotypes.bed', 'genes.tsv', 'tss.tsv', window=100_000))"
    yield Job("scan_cis, torus", "genome", python, command, batch="read")


def results() -> Iterator[Job]:
    for kind, inputs in [("Fit", "genome"), ("ManyTraitFit", "expression")]:
        opened = "fit = pz.open_fit('fit')"
        yield Job(f"{kind}, open_fit", inputs, "pz.open_fit('fit')", batch="results")
        methods = {f"{kind}.save": "fit.save(out)", f"{kind}, diagnose": "pz.diagnose(fit)"}
        methods[f"{kind}.predict"] = "fit.predict('genotypes.bed')"
        methods[f"{kind}, lists"] = "fit.discoveries(), fit.discoveries(level='signal'), fit.median_model()"
        yield from calls("results", inputs, methods, opened)
        yield Job(f"{kind}, report", inputs, "pz.report(fit, out + '.html')", "priorzoo report fit", opened, "results")
    methods = {
        "Fit.credible_sets": "[fit.credible_sets(definition=name) for name in ('signal', 'marginal', 'any', 'all')]",
        "Fit, from its draws": "fit.top_models(), fit.intervals(), fit.prior_odds(), fit.draws_of('posterior')",
    }
    yield from calls("results", "genome", methods, opened)
    yield Job("predict --weights", "genome", command="priorzoo predict fit --weights $out")
    methods = {
        "Comparison, its tables": "found.table(), found.differences(), found.results, found.means",
        "Comparison, its plots": "found.plot(), found.plot_curves()",
        "Comparison.report, save": "found.report(out + '.html'), found.save(out)",
    }
    yield from calls("results", "comparison", methods, "found = pz.compare('study.toml', 'saved')")


def functions() -> Iterator[Job]:
    for name in ("--help", "fit --help", "priors"):
        yield Job(f"priorzoo {name}", "study", command=f"priorzoo {name}", large=())
    for name, python, command in [
        ("simulate", "simulate(430, 1900 * scale, 7, 0.4)", "--n 430 --p $((1900 * scale)) --signals 7 --pve 0.4"),
        ("simulate_loci", "simulate_loci(num_loci=730 * scale)", "--loci $((730 * scale))"),
    ]:
        yield Job(name, "study", f"pz.{python}.save(out)", f"priorzoo simulate {command} --out $out", batch="functions")
    arrays = "rng = np.random.default_rng(0); X = rng.normal(size=(430, 4700 * scale)); y = X[:, 0] + X[:, 1]"
    yield from calls("functions", "study", {"Data, of arrays": "pz.Data(X, y)"}, arrays)
    scores = "rng = np.random.default_rng(0); ppi = rng.beta(0.05, 2, (7, 31_000 * scale))\n"
    scores += "truth = rng.random(ppi.shape) < ppi; z = rng.normal(3.0 * truth).ravel()"
    checks = {name: f"pz.{name}(ppi, truth)" for name in ("ppi_calibration", "fdr_calibration")}
    yield from calls("functions", "study", checks | {"local_fdr": "pz.local_fdr(z)"}, scores)
    genes = "genes = [pz.simulate(230, 37, 1, 0.3, seed=k, traits=7, hotspot_size=5).data for k in range(7 * scale)]"
    yield from calls("functions", "study", {"learn_covariances": "pz.learn_covariances(genes)"}, genes)


JOBS = [*priors(), *analyses(), *readers(), *torus(), *results(), *functions()]


def whole_studies(workloads: list[Path], mice: Path | None, gemma: bool, manual: bool) -> list[Job]:
    """Commands on inputs of one size. A job may take up the output of the one before it."""
    listed = []

    def add(name: str, folder: Path | str, command: str, cache: str = "cold") -> None:
        inputs = str(folder.resolve()) if isinstance(folder, Path) else folder
        listed.append(Job(name, inputs, command=command, small=(f"command {cache}",), large=()))

    for folder in map(Path.resolve, workloads):
        add(f"{folder.name} fit", folder, "priorzoo fit genotypes.bed phenotypes.tsv --out $out")
        add(f"{folder.name} pve", folder, "priorzoo fit genotypes.bed phenotypes.tsv --prior pve --out $out")
        add(f"{folder.name} report", folder, "priorzoo report ${out%-report}-fit", "warm")
    if mice:
        command = "priorzoo fit mouse_hs1940.bed phenotypes.tsv --out $out --trait"
        add("mice", mice, f"{command} CD8")
        add("mice, half, bslmm", mice, f"{command} CD8_train --prior bslmm")
        if gemma:  # CD8_train is the fourth column, and the rows follow the .fam file
            trait = "mkdir $out && tail -n +2 phenotypes.tsv | cut -f 4 > $out/y"
            add("mice, half, GEMMA", mice, f"{trait} && exec gemma -bfile mouse_hs1940 -p $out/y -bslmm 1 -outdir $out")
    if manual:
        add("manual study", "manual", "priorzoo compare study.toml --out $out")
        add("manual study reused", "manual", "priorzoo compare study.toml --out ${out%-reused}", "warm")
    return listed
