"""Fractals: escape times of the Mandelbrot set, with smooth colouring."""

import numpy as np

y, x = np.ogrid[-1.25:1.25:400j, -2.0:0.75:500j]
c = x + 1j * y
z = np.zeros_like(c)
escape = np.zeros(c.shape, dtype=int)
alive = np.ones(c.shape, dtype=bool)
for n in range(60):
    z[alive] = z[alive] ** 2 + c[alive]
    escaped = alive & (np.abs(z) > 2)
    escape[escaped] = n + 1
    alive &= ~escaped

with np.errstate(invalid="ignore", divide="ignore"):
    smooth = np.nan_to_num(escape + 1 - np.log2(np.log(np.abs(z))))
print(f"area {alive.mean() * 2.5 * 2.75:.4f}, mean shade {smooth[~alive].mean():.4f}")
print(np.histogram(escape[escape > 0], bins=[1, 2, 4, 8, 16, 32])[0])
