"""One small simulated study, saved under every file name that the manual's examples use."""

import gzip
import shutil

import numpy as np
import pandas as pd
import pgenlib
import pytest
from bed_reader import to_bed
from scipy import stats

import priorzoo as pz

# The shape of the example in "Getting started", so that the pages share compiled kernels.
SAMPLES, VARIANTS, GENES = 300, 200, 60
IDS = pd.Index([f"id{i}" for i in range(SAMPLES)], name="IID")
SITES = pd.DataFrame(
    {
        "variant": [f"rs{j}" for j in range(VARIANTS)],
        "chromosome": np.repeat(["2", "19"], VARIANTS // 2),
        "position": np.add.outer([1000, 11_001_000], 3000 * np.arange(VARIANTS // 2)).ravel(),
        "effect_allele": "A",
        "other_allele": "G",
    }
)


@pytest.fixture(scope="session")
def arrays():
    """Genotypes, a trait with a signal on each chromosome, and genes of which two in three have a cis variant."""
    rng = np.random.default_rng(0)
    X = pz.simulate(SAMPLES, VARIANTS, 0, 0, seed=0).data.genotypes.codes.T
    standard, homes = stats.zscore(X), np.linspace(VARIANTS - 1, 0, GENES).astype(int)
    y = standard[:, [40, 160]] @ [0.6, -0.5] + rng.normal(size=SAMPLES)
    Y = 0.5 * standard[:, homes] * (np.arange(GENES) % 3 > 0) + rng.normal(size=(SAMPLES, GENES))
    return X, y, pd.DataFrame(Y, IDS, [f"gene{k + 1}" for k in range(GENES)]), homes


def z_scores(X, y):
    r = stats.pearsonr(X, np.asarray(y)[:, None]).statistic
    return r * np.sqrt((SAMPLES - 2) / (1 - r**2))


def save(folder, table, *names, **options):
    for name in names:
        table.to_csv(folder / name, sep="\t", **{"index": table.index.name is not None} | options)


def save_genotypes(folder, X):
    keys = ["sid", "chromosome", "bp_position", "allele_1", "allele_2"]
    properties = dict(zip(keys, SITES.to_dict("list").values(), strict=True)) | {"iid": list(IDS)}
    for name in ["study", "mice", "mine", "locus", "genome", "genotypes", "panel", "new"]:
        to_bed(folder / f"{name}.bed", X, properties=properties)

    sites = SITES.set_axis(["ID", "#CHROM", "POS", "ALT", "REF"], axis=1)[["#CHROM", "POS", "ID", "REF", "ALT"]]
    save(folder, sites, "panel.pvar")
    save(folder, pd.DataFrame({"#IID": IDS}), "panel.psam")
    with pgenlib.PgenWriter(bytes(folder / "panel.pgen"), SAMPLES, variant_ct=VARIANTS, nonref_flags=False) as writer:
        writer.append_biallelic_batch(np.ascontiguousarray(X.T, np.int8))

    calls = pd.DataFrame(np.array(["0/0", "0/1", "1/1"])[X.T], columns=IDS)
    with gzip.open(folder / "new.vcf.gz", "wt") as file:
        file.write("##fileformat=VCFv4.2\n##contig=<ID=2>\n##contig=<ID=19>\n")
        file.write('##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">\n')
        sites.assign(QUAL=".", FILTER=".", INFO=".", FORMAT="GT").join(calls).to_csv(file, sep="\t", index=False)


def save_statistics(folder, X, y):
    z = z_scores(X, y)
    gwas = SITES.set_axis(["SNP", "CHR", "BP", "A1", "A2"], axis=1).assign(Z=z, N=SAMPLES)
    save(folder, gwas, "gwas.tsv", "gwas.tsv.gz", "locus.tsv")
    regenie = SITES.set_axis(["ID", "CHROM", "GENPOS", "ALLELE1", "ALLELE0"], axis=1)
    save(folder, regenie.assign(N=SAMPLES, BETA=z / 10, SE=0.1), "gwas.regenie")
    save(folder, SITES[["variant"]].assign(z=z), "z.tsv")
    np.savetxt(folder / "ld.txt", np.corrcoef(X.T))
    starts = SITES.loc[::25, ["chromosome", "position"]]
    blocks = starts.assign(position=starts["position"] - 1, end=starts["position"] + 74_000)
    save(folder, blocks.assign(name=[f"block{k + 1}" for k in range(len(blocks))]), "blocks.bed", header=False)


def save_genes(folder, X, expression, homes):
    save(folder, expression, "expression.tsv", "expression.tsv.gz")
    starts = SITES.loc[homes, ["chromosome", "position"]].set_index(expression.columns.rename("gene"))
    save(folder, starts, "tss.tsv", header=False)
    scans = [
        SITES.assign(gene=gene, z=z_scores(X, expression[gene]), distance=SITES["position"] - start.position)[
            SITES["chromosome"] == start.chromosome
        ]
        for gene, start in starts.iterrows()
    ]
    pairs = pd.concat(scans).assign(p=lambda t: 2 * stats.norm.sf(t["z"].abs()), slope=lambda t: t["z"] / 10, se=0.1)
    save(folder, pairs[["variant", "gene", "z"]], "zscores.gz", header=False)
    save(folder, pairs[["gene", "variant", "distance", "p", "slope", "se"]], "gtex.allpairs.txt.gz", header=False)


@pytest.fixture(scope="session")
def files(arrays, tmp_path_factory):
    folder, (X, y, expression, homes) = tmp_path_factory.mktemp("files"), arrays
    save_genotypes(folder, X)
    save_statistics(folder, X, y)
    save_genes(folder, X, expression, homes)
    samples = pd.DataFrame({"CD8": y, "ldl": 3 + y, "sex": np.arange(SAMPLES) % 2}, IDS)
    save(folder, samples, "phenotypes.tsv")
    save(folder, samples[["sex"]], "covariates.tsv", "new.tsv", "pcs.tsv")
    save(folder, SITES[["variant"]].assign(group=np.arange(VARIANTS) // 10), "genes.tsv")
    marks = pd.DataFrame({"SNP": SITES["variant"], "mark_d": (np.arange(VARIANTS) % 3 == 1).astype(int)})
    save(folder, marks, "marks.tsv", "annotations.gz")
    return folder


@pytest.fixture
def namespace(arrays, files, tmp_path, monkeypatch):
    """Move into a fresh copy of the files, and give the names that an example may use without defining them."""
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "page"))
    (X, y, *_), rng = arrays, np.random.default_rng(1)
    gene, *other_genes = (
        pz.Data(X[:, :20], X[:, [j]] + rng.normal(size=(SAMPLES, 3)), variants=SITES[:20]) for j in range(5)
    )
    return {
        "__name__": "__main__",
        "pz": pz,
        "data": pz.load("study.bed", "phenotypes.tsv", "CD8"),
        "X": X,
        "y": y,
        "covariates": rng.normal(size=(SAMPLES, 2)),
        "z": z_scores(X, y),
        "R": np.corrcoef(X.T),
        "gene": gene,
        "other_genes": other_genes,
    }
