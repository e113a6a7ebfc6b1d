"""The design matrix of the prior, over cells: the pairs of one locus that have equal annotations."""

from collections.abc import Iterator

import numpy as np

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.torus.annotations import MAX_COEFFICIENTS, Annotation

BLOCK_VALUES = 1 << 19


class Design:
    """A matrix X of shape (cell, coefficient), held as one compact column for each annotation.

    Cells are sorted by locus. Continuous columns are centred, and `uncentre` maps coefficients back.
    """

    def __init__(self, locus: np.ndarray, annotations: list[Annotation]) -> None:
        self.annotations = sorted(annotations, key=lambda annotation: annotation.continuous)
        self.labels = ["Intercept", *(label for annotation in self.annotations for label in annotation.labels)]
        size = len(self.labels)
        if size > MAX_COEFFICIENTS:
            largest = max(annotations, key=lambda annotation: len(annotation.labels))
            raise InputError(
                f"The model has {size} coefficients and the limit is {MAX_COEFFICIENTS}. The annotation with most "
                f"levels starts at {largest.labels[0]}; if it is continuous, end its name in _c."
            )
        if repeated := [label for label in self.labels if self.labels.count(label) > 1]:
            raise InputError(f"Two coefficients would be named {repeated[0]}. Rename an annotation.")
        self.cell = _cells(locus, annotations)  # (pair,)
        self.count = np.bincount(self.cell).astype(float)
        member = np.empty(len(self.count), np.int32)
        member[self.cell] = np.arange(len(locus), dtype=np.int32)
        self.locus = locus[member]
        self.starts = np.flatnonzero(np.diff(self.locus, prepend=-1))
        self.uncentre = np.eye(size)
        self.scale = np.ones(size)  # the typical size of each column
        self._levels: list[tuple[slice, np.ndarray]] = []
        self._reals: list[tuple[int, np.ndarray]] = []
        at = 1
        for annotation in self.annotations:
            values = annotation.values[member]
            if annotation.continuous:
                if values.min() == values.max():
                    raise InputError(f"The annotation {self.labels[at]} is {values[0]:g} in all pairs. Remove it.")
                self.uncentre[0, at], self.scale[at] = -values.mean(), values.std()
                self._reals.append((at, values - values.mean()))
            else:
                self._levels.append((slice(at, at + len(annotation.labels)), values))
            at += len(annotation.labels)

    def predict(self, coefficients: np.ndarray) -> np.ndarray:
        """X @ coefficients."""
        predictor = np.full(len(self.count), coefficients[0])
        for columns, codes in self._levels:
            predictor += np.append(0, coefficients[columns]).take(codes)
        for column, values in self._reals:
            predictor += coefficients[column] * values
        return predictor

    def locus_totals(self, weights: np.ndarray) -> np.ndarray:
        """The sum of weights * X within each locus: (cell,) -> (locus, coefficient)."""
        totals = np.empty((len(self.starts), len(self.labels)))
        totals[:, 0] = np.add.reduceat(weights, self.starts)
        for columns, codes in self._levels:
            size = columns.stop - columns.start + 1
            sums = np.bincount(self.locus * np.intp(size) + codes, weights, len(totals) * size)
            totals[:, columns] = sums.reshape(-1, size)[:, 1:]
        for column, values in self._reals:
            totals[:, column] = np.add.reduceat(weights * values, self.starts)
        return totals

    def grams(self, *weights: np.ndarray) -> np.ndarray:
        """X' diag(w) X for each w of shape (cell,)."""
        grams = np.zeros((len(weights), len(self.labels), len(self.labels)))
        for cells, block in self._blocks():
            for gram, weight in zip(grams, weights, strict=True):
                gram += (block * weight[cells]) @ block.T
        return grams

    def redundant_columns(self) -> list[str]:
        """The first column that is a linear combination of earlier ones, after those it is made of; or none."""
        (gram,) = self.grams(self.count)
        norms = np.sqrt(np.diag(gram))
        gram = gram / np.outer(norms, norms)
        remainder = gram.copy()
        for column in range(len(gram)):
            if remainder[column, column] < 1e-10:
                parts = np.linalg.solve(gram[:column, :column], gram[:column, column])
                return [self.labels[at] for at in [*np.flatnonzero(np.abs(parts) > 1e-4), column]]
            remainder -= np.outer(remainder[column], remainder[column] / remainder[column, column])
        return []

    def dense(self) -> np.ndarray:
        return np.hstack([block for _, block in self._blocks()]).T

    def _blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Dense pieces of X', of shape (coefficient, some cells)."""
        step = BLOCK_VALUES // len(self.labels)
        for start in range(0, len(self.count), step):
            cells = slice(start, start + step)
            block = np.ones((len(self.labels), len(self.count[cells])))
            for columns, codes in self._levels:
                block[columns] = codes[cells] == np.arange(1, columns.stop - columns.start + 1, dtype=np.int16)[:, None]
            for column, values in self._reals:
                block[column] = values[cells]
            yield cells, block


def _cells(locus: np.ndarray, annotations: list[Annotation]) -> np.ndarray:
    """Number the cells from 0, in order of locus. With a continuous annotation each pair is a cell."""
    if any(annotation.continuous for annotation in annotations):
        cell = np.empty(len(locus), np.intp)
        cell[np.argsort(locus, kind="stable")] = np.arange(len(locus))
        return cell
    key, bound = locus.astype(np.int64), int(locus.max()) + 1
    for annotation in annotations:
        if bound > 2**50:
            key, bound = _renumbered(key, bound), len(locus)
        key *= len(annotation.labels) + 1
        key += annotation.values
        bound *= len(annotation.labels) + 1
    return _renumbered(key, bound)


def _renumbered(key: np.ndarray, bound: int) -> np.ndarray:
    if bound > 2 * len(key):
        return np.unique(key, return_inverse=True)[1]
    present = np.zeros(bound, bool)
    present[key] = True
    return (np.cumsum(present) - 1).take(key)
