"""A matrix product, scheduled by hand: python scheduled_matmul.py [TARGET]."""

import sys

import numpy as np

import tenon
from tenon import te


def scheduled_matmul(m: int, depth: int, n: int, target: str = "llvm") -> tenon.Model:
    a = te.placeholder((m, depth), name="a")
    b = te.placeholder((depth, n), name="b")
    k = te.reduce_axis((0, depth), "k")
    # Panels of 16 columns, so that the inner loop reads b in order. The last one repeats a column.
    panels = te.compute(
        ((n + 15) // 16, depth, 16), lambda p, d, j: b[d, te.min(p * 16 + j, n - 1)]
    )
    c = te.compute((m, n), lambda i, j: te.sum(a[i, k] * panels[j // 16, k, j % 16], k), "c")

    s = te.create_schedule(c)
    s[panels].parallel(panels.op.axis[0])
    s[panels].vectorize(panels.op.axis[2])
    sums = s.cache_write(c, "local")  # A tile of 6 by 16, in registers.
    left, top, column, row = s[c].tile(c.op.axis[1], c.op.axis[0], 16, 6)
    s[c].reorder(row, column)
    s[c].parallel(left)
    s[sums].compute_at(s[c], top)
    s[sums].reorder(k, *sums.op.axis)
    for stage, (rows, columns) in (s[c], (row, column)), (s[sums], sums.op.axis):
        stage.unroll(rows)
        stage.vectorize(columns)
    return te.build(s, [a, b, c], target)


def main() -> None:
    random = np.random.default_rng(0)
    a = random.standard_normal((203, 151), np.float32)
    b = random.standard_normal((151, 197), np.float32)
    matmul = scheduled_matmul(203, 151, 197, *sys.argv[1:2])
    print(f"Largest difference from NumPy: {np.abs(matmul(a, b) - a @ b).max():.1e}")


if __name__ == "__main__":
    main()
