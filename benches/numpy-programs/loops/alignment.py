"""Bioinformatics: global alignment of two DNA sequences, after Needleman and Wunsch."""

import numpy as np

BASES = "ACGT"
SCORES = np.array([[2, -3, -1, -3], [-3, 2, -3, -1], [-1, -3, 2, -3], [-3, -1, -3, 2]])
GAP = -2

rng = np.random.default_rng(3)
first = rng.integers(0, 4, 260)
second = np.delete(first, rng.choice(260, 20, replace=False))
mutated = rng.random(second.size) < 0.15
second[mutated] = rng.integers(0, 4, mutated.sum())

n, m = len(first), len(second)
table = np.zeros((n + 1, m + 1), dtype=int)
table[:, 0] = np.arange(n + 1) * GAP
table[0, :] = np.arange(m + 1) * GAP
for i in range(1, n + 1):
    for j in range(1, m + 1):
        match = table[i - 1][j - 1] + SCORES[first[i - 1], second[j - 1]]
        table[i][j] = max(match, table[i - 1][j] + GAP, table[i][j - 1] + GAP)

top, bottom, i, j = "", "", n, m
while i > 0 or j > 0:
    if i > 0 and j > 0 and table[i, j] == table[i - 1, j - 1] + SCORES[first[i - 1], second[j - 1]]:
        top, bottom, i, j = BASES[first[i - 1]] + top, BASES[second[j - 1]] + bottom, i - 1, j - 1
    elif i > 0 and table[i, j] == table[i - 1, j] + GAP:
        top, bottom, i = BASES[first[i - 1]] + top, "-" + bottom, i - 1
    else:
        top, bottom, j = "-" + top, BASES[second[j - 1]] + bottom, j - 1

print("score", table[-1, -1])
print(top, bottom, sep="\n")
counts = {}
for base in first:
    counts[base] = counts.get(base, 0) + 1
print({BASES[base]: count for base, count in sorted(counts.items())})
