"""Count row by row: for large tables, weighted rows and tiny batches."""

import numpy as np

from bayesfleet.arrays import Codes, Floats, Ints
from bayesfleet.compiled import kernel

_BLOCK_ROWS = 2048
_SKIP = np.int32(-1 << 31)


@kernel
def count_by_histogram(
    codes: Codes,
    stride: int,
    rows: int,
    weights: Floats,
    families: Ints,
    cardinalities: Ints,
    members: Ints,
    starts: Ints,
    offsets: Ints,
    counts: Floats,
) -> None:
    """Add to `counts`. No `weights` means 1 a row.

    Indices are unsigned so that numba adds no test for negative ones, and the loops vectorise.
    """
    cells = np.empty(_BLOCK_ROWS, np.int32)
    weighted = len(weights) > 0
    for first in range(0, rows, _BLOCK_ROWS):
        length = np.uint64(min(_BLOCK_ROWS, rows - first))
        for family in families:
            for row in range(length):
                cells[row] = 0
            step = np.int32(offsets[family + 1] - offsets[family])
            for position in range(starts[family], starts[family + 1]):
                variable = members[position]
                step = np.int32(step // cardinalities[variable])
                column = np.uint64(variable * stride + first)
                for row in range(length):
                    code = np.int32(codes[column + np.uint64(row)])
                    # A missing value makes the cell negative for good.
                    cells[row] = _SKIP if code < 0 else np.int32(cells[row] + code * step)
            table = offsets[family]
            for row in range(length):
                if cells[row] >= 0:
                    weight = weights[np.uint64(first) + np.uint64(row)] if weighted else 1.0
                    counts[np.uint64(table + cells[row])] += weight
