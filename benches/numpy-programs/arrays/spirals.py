"""Machine learning: a two-layer network that tells three spirals apart, with hand-written backpropagation."""

import numpy as np

np.random.seed(0)
N, classes, hidden = 300, 3, 100
X, y = np.zeros((N * classes, 2)), np.zeros(N * classes, dtype="uint8")
for j in range(classes):
    radius = np.linspace(0.0, 1, N)
    angle = np.linspace(j * 4, (j + 1) * 4, N) + np.random.randn(N) * 0.2
    X[N * j : N * (j + 1)] = np.c_[radius * np.sin(angle), radius * np.cos(angle)]
    y[N * j : N * (j + 1)] = j

W1, b1 = 0.1 * np.random.randn(2, hidden), np.zeros((1, hidden))
W2, b2 = 0.1 * np.random.randn(hidden, classes), np.zeros((1, classes))
count = X.shape[0]
for epoch in range(200):
    h = np.maximum(0, np.dot(X, W1) + b1)
    scores = np.dot(h, W2) + b2
    e = np.exp(scores - scores.max(axis=1, keepdims=True))
    probabilities = e / np.sum(e, axis=1, keepdims=True)
    loss = -np.log(probabilities[range(count), y]).mean() + 5e-4 * (np.sum(W1 * W1) + np.sum(W2 * W2))
    if epoch % 40 == 0:
        print(f"epoch {epoch}: loss {loss:.5f}")

    d_scores = probabilities
    d_scores[range(count), y] -= 1
    d_scores /= count
    d_h = np.dot(d_scores, W2.T)
    d_h[h <= 0] = 0
    W2 -= np.dot(h.T, d_scores) + 1e-3 * W2
    b2 -= np.sum(d_scores, axis=0, keepdims=True)
    W1 -= np.dot(X.T, d_h) + 1e-3 * W1
    b1 -= np.sum(d_h, axis=0, keepdims=True)

print(f"accuracy {np.mean(np.argmax(scores, axis=1) == y):.3f}")
