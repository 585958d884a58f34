"""Image processing: grey levels, histogram equalisation, a blur, Sobel edges and Otsu's threshold."""

import numpy as np


def convolve(image: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    k = kernel.shape[0]
    padded = np.pad(image, k // 2, mode="edge")
    result = np.zeros(image.shape, dtype=np.float32)
    for (i, j), weight in np.ndenumerate(kernel):
        result += weight * padded[i : i + image.shape[0], j : j + image.shape[1]]
    return result


np.random.seed(9)
height, width = 720, 960
yy, xx = np.mgrid[:height, :width]
picture = np.dstack([xx * 120 // width, yy * 120 // height, np.full((height, width), 60)]).astype(np.uint8)
for _ in range(12):
    cy, cx, radius = np.random.randint(height), np.random.randint(width), np.random.randint(20, 90)
    picture[(yy - cy) ** 2 + (xx - cx) ** 2 < radius**2] = np.random.randint(100, 220, 3)
picture = np.clip(picture + np.random.normal(0, 8, picture.shape), 0, 255).astype(np.uint8)

grey = (picture.astype(np.int32) @ np.array([299, 587, 114]) // 1000).astype(np.uint8)
cdf = np.bincount(grey.ravel(), minlength=256).cumsum()
equalised = np.round((cdf - cdf.min()) * 255 / (cdf.max() - cdf.min())).astype(np.uint8)[grey]

bell = np.array([1, 4, 6, 4, 1], dtype=np.float32) / 16
blurred = convolve(equalised.astype(np.float32), np.outer(bell, bell))
sobel = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], dtype=np.float32)
gx, gy = convolve(blurred, sobel), convolve(blurred, sobel.T)
strength, direction = np.hypot(gx, gy), np.rad2deg(np.arctan2(gy, gx)) % 180

counts, edges = np.histogram(strength, bins=64, range=(0, 1024))
centres = (edges[:-1] + edges[1:]) / 2
below, moment = np.cumsum(counts) / counts.sum(), np.cumsum(counts * centres) / counts.sum()
between = (moment[-1] * below - moment) ** 2 / (below * (1 - below) + 1e-12)
threshold = centres[np.argmax(between)]
is_edge = strength > threshold
print(f"threshold {threshold:.1f}, {is_edge.mean():.3%} edges, mean direction {direction[is_edge].mean():.1f}")
print(np.round(equalised.reshape(3, 240, 4, 240).mean(axis=(1, 3)), 2))
