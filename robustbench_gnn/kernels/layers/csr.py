"""Products with a constant CSR matrix, added to a dense `out`. Plain version: scipy's `@`."""

import numpy as np
from scipy import sparse

from robustbench_gnn.core.graph import Array, Floats
from robustbench_gnn.kernels.compiling.jit import kernel
from robustbench_gnn.kernels.compiling.lanes import LANES, add_scaled_row, load, splat, store

Csr = tuple[Array, ...]  # indptr, indices, data


@kernel
def add_product(out: Array, matrix: Csr, dense: Array) -> Array:
    """out += matrix @ dense"""
    indptr, indices, data = matrix
    if dense.shape[1] == 2 * LANES:  # The usual hidden layer, whose sums can stay in registers.
        for i in range(len(out)):
            low, high = load(out, i, 0), load(out, i, LANES)
            for entry in range(np.uintp(indptr[i]), np.uintp(indptr[i + 1])):
                j, value = indices[entry], splat(data[entry])
                low, high = low + value * load(dense, j, 0), high + value * load(dense, j, LANES)
            store(out, i, 0, low)
            store(out, i, LANES, high)
        return out
    if dense.shape[1] % (4 * LANES) == 0:  # So can those of a wider one, a part at a time.
        for i in range(len(out)):
            for c in range(0, dense.shape[1], 4 * LANES):
                w, x = load(out, i, c), load(out, i, c + LANES)
                y, z = load(out, i, c + 2 * LANES), load(out, i, c + 3 * LANES)
                for entry in range(np.uintp(indptr[i]), np.uintp(indptr[i + 1])):
                    j, value = indices[entry], splat(data[entry])
                    w, x = w + value * load(dense, j, c), x + value * load(dense, j, c + LANES)
                    y = y + value * load(dense, j, c + 2 * LANES)
                    z = z + value * load(dense, j, c + 3 * LANES)
                store(out, i, c, w)
                store(out, i, c + LANES, x)
                store(out, i, c + 2 * LANES, y)
                store(out, i, c + 3 * LANES, z)
        return out
    for i in range(len(out)):
        # Unsigned indices spare numba a test for negative ones.
        for entry in range(np.uintp(indptr[i]), np.uintp(indptr[i + 1])):
            add_scaled_row(out, i, data[entry], dense, indices[entry])
    return out


@kernel
def add_transposed_product(out: Array, matrix: Csr, dense: Array) -> Array:
    """out += matrixᵀ @ dense, without building the transpose."""
    indptr, indices, data = matrix
    if dense.shape[1] % (2 * LANES) == 0:
        for i in range(len(dense)):
            for c in range(0, dense.shape[1], 2 * LANES):
                low, high = load(dense, i, c), load(dense, i, c + LANES)
                for entry in range(np.uintp(indptr[i]), np.uintp(indptr[i + 1])):
                    j, value = indices[entry], splat(data[entry])
                    store(out, j, c, load(out, j, c) + value * low)
                    store(out, j, c + LANES, load(out, j, c + LANES) + value * high)
        return out
    for i in range(len(dense)):
        for entry in range(np.uintp(indptr[i]), np.uintp(indptr[i + 1])):
            add_scaled_row(out, indices[entry], data[entry], dense, i)
    return out


@kernel
def set_two_hop_rows(out: Array, matrix: Csr, rows: Array, features: Csr) -> None:
    """out = (matrix @ matrix @ features)[rows], for a square matrix of positive entries."""
    indptr, indices, data = matrix
    reach = np.zeros(len(indptr) - 1, out.dtype)  # one row of matrix²
    reached = np.empty(len(reach), np.uintp)
    for row, i in enumerate(rows):
        count = 0
        for first in range(indptr[i], indptr[i + 1]):
            k = indices[first]
            for second in range(indptr[k], indptr[k + 1]):
                j = indices[second]
                if reach[j] == 0:
                    reached[count] = j
                    count += 1
                reach[j] += data[first] * data[second]
        out[row] = 0
        for j in reached[:count]:
            weight, reach[j] = reach[j], 0
            for entry in range(np.uintp(features[0][j]), np.uintp(features[0][j + np.uintp(1)])):
                out[row, np.uintp(features[1][entry])] += weight * features[2][entry]


def csr_parts(matrix: sparse.csr_array, dtype: np.dtype) -> Csr:
    """Return a matrix's three arrays, with one type of index so that kernels compile once."""
    indptr, indices = np.asarray(matrix.indptr, np.int64), np.asarray(matrix.indices, np.int64)
    return indptr, indices, matrix.data.astype(dtype)


def times(matrix: Csr, dense: Floats) -> Floats:
    return add_product(np.zeros((len(matrix[0]) - 1, dense.shape[1]), dense.dtype), matrix, dense)


def scale_rows(matrix: Csr, scale: Floats) -> Csr:
    indptr, indices, data = matrix
    return indptr, indices, data * scale.repeat(np.diff(indptr))


def row_range(matrix: Csr, rows: slice) -> Csr:
    """matrix[rows], without a copy."""
    indptr, indices, data = matrix
    return indptr[rows.start : rows.stop + 1], indices, data
