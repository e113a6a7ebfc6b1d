"""The scan of a whole genome: a mixed model whose kinship includes the chromosome under test.

Left out, that chromosome's own background would pass for signals.
"""

import numpy as np
import pandas as pd

from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.normal_scores import needs_normal_scores, on_normal_scores
from priorzoo.inference.polygenic import axes
from priorzoo.inference.polygenic.evidence import shares_of, shortlist, weigh_background
from priorzoo.inference.polygenic.kinship import (
    Kinship,
    Relatedness,
    kinship_from_markers,
    kinship_from_matrix,
    marker_design,
)
from priorzoo.inference.polygenic.scan import Scan
from priorzoo.inference.results.marginal import case_control_z
from priorzoo.inference.setup import Setup, set_up
from priorzoo.inference.square_root import scores_of
from priorzoo.inputs.data import Data
from priorzoo.inputs.genotypes import block_slices
from priorzoo.inputs.machine.threads import map_blocks, one_thread
from priorzoo.inputs.selection.loci import restricted
from priorzoo.inputs.selection.regions import respell
from priorzoo.inputs.selection.relatives import MOST_VARIANTS

MOST_LEAK = 0.1  # of the variance of z
RELATED = 2.0  # squared correlations between chromosomes, over what chance gives


@one_thread()
def scan_genome(data: Data, wants_z: bool = True) -> tuple[np.ndarray, Relatedness | None]:
    """Each variant's z (variant,), and the relatedness that its loci are to allow for. An offset stands for that."""
    chromosomes = respell(data.variants["chromosome"])
    if data.offsets is not None:
        z = np.zeros(data.num_variants)
        for rows in pd.RangeIndex(len(z)).groupby(chromosomes).values() if wants_z else ():
            setup = _set_up(restricted(data, rows.to_numpy()))
            z[rows] = _calibrated(Scan.of(setup.problem, setup.scores), setup.problem, data.binary)
        return z, None

    setup = _set_up(data)
    problem, kinship = setup.problem, _kinship(data, setup.problem)
    short = kinship.beside(shortlist(problem, learns_sigma=True), problem)
    evidence = weigh_background(short)
    scan = _mixed(setup, kinship, evidence.odds)
    if _leaks(scan, problem, kinship, evidence.odds, chromosomes):
        evidence = max(evidence, weigh_background(short, signals=False))
        scan = _mixed(setup, kinship, evidence.odds)
    kinship = kinship if evidence.odds else kinship._replace(vectors=kinship.vectors[:0], spectrum=kinship.spectrum[:0])
    return _calibrated(scan, problem, data.binary), Relatedness(kinship, evidence)


def _set_up(data: Data) -> Setup:
    setup = set_up(data, True, True, None)
    if data.binary or not needs_normal_scores(setup.problem):
        return setup
    return set_up(on_normal_scores(data, setup.problem), True, True, None)


def _kinship(data: Data, problem: Problem) -> Kinship:
    if data.kinship is not None:
        return kinship_from_matrix(data.kinship, problem.basis)
    design = problem.design if data.markers is None else marker_design(data, problem, slice(None))
    return kinship_from_markers(axes.thin(design, MOST_VARIANTS), problem.degrees_of_freedom, quick=False)


def _mixed(setup: Setup, kinship: Kinship, odds: float) -> Scan:
    """A block at a time, so that the coordinates of a genome are never held."""
    design, plain = setup.problem.design, Scan.of(setup.problem, setup.scores)
    if not odds:
        return plain
    trait, shares = axes.product(setup.problem.linear_trait(), kinship.vectors.T), shares_of(odds, kinship.spectrum)

    def adjust(block: slice) -> Scan:
        part = Scan(plain.scores[block], plain.norms[block], plain.total)
        return part.less(axes.product(design.dense(block), kinship.vectors.T), trait, shares)

    parts = list(map_blocks(adjust, block_slices(design.num_rows, len(design.codes), axes.BLOCK_VALUES // 4)))
    scores, norms = (np.concatenate([part[field] for part in parts]) for field in range(2))
    return parts[0]._replace(scores=scores, norms=norms)


def _leaks(scan: Scan, problem: Problem, kinship: Kinship, odds: float, chromosomes: np.ndarray) -> bool:
    """Whether the strongest signal shows on the other chromosomes, as it can among relatives.

    The background is estimated beside the clear signals, so that among unrelated samples they cost no power. But the
    scan and the loci see one chromosome at a time, so if signals leak, the background has to stand for them too.
    """
    freedom = problem.degrees_of_freedom
    z = scan.standardised(freedom)
    lead = np.abs(z).argmax()
    if not (elsewhere := chromosomes != chromosomes[lead]).any():
        return False
    column = problem.design.dense(np.array([lead]))[0]
    absorbed = shares_of(odds, kinship.spectrum) * axes.product(column, kinship.vectors.T)
    products = scores_of(problem._replace(trait=column - axes.product(absorbed, kinship.vectors)))
    linkage = freedom * np.mean((products**2 / scan.norms)[elsewhere]) / scan.norms[lead]
    return bool(linkage > RELATED and z[lead] ** 2 / freedom * (linkage - 1) > MOST_LEAK)


def _calibrated(scan: Scan, problem: Problem, binary: bool) -> np.ndarray:
    z = scan.standardised(problem.degrees_of_freedom)
    return case_control_z(problem, z) if binary else z
