"""Robotics: an extended Kalman filter that tracks a target from ranges and bearings."""

import numpy as np

dt = 0.1
F = np.array([[1, 0, dt, 0], [0, 1, 0, dt], [0, 0, 1, 0], [0, 0, 0, 1]])
Q = np.diag([0.01, 0.01, 0.05, 0.05]) ** 2
R = np.diag([0.3, np.deg2rad(1.0)]) ** 2


def observe(x: np.ndarray) -> np.ndarray:
    return np.array([np.hypot(x[0], x[1]), np.arctan2(x[1], x[0])])


def jacobian(x: np.ndarray) -> np.ndarray:
    square = x[0] ** 2 + x[1] ** 2
    distance = np.sqrt(square)
    return np.array([[x[0] / distance, x[1] / distance, 0, 0], [-x[1] / square, x[0] / square, 0, 0]])


rng = np.random.default_rng(11)
truth = np.array([20.0, 5.0, 1.0, 0.5])
x, P = np.array([18.0, 7.0, 0.0, 0.0]), np.eye(4) * 10
errors, track = [], []
for _ in range(2000):
    truth = F @ truth + np.sqrt(np.diag(Q)) * rng.standard_normal(4)
    z = observe(truth) + np.sqrt(np.diag(R)) * rng.standard_normal(2)

    x = F @ x
    P = F @ P @ F.T + Q
    H = jacobian(x)
    y = z - observe(x)
    y[1] = (y[1] + np.pi) % (2 * np.pi) - np.pi
    S = H @ P @ H.T + R
    K = P @ H.T @ np.linalg.inv(S)
    x = x + K.dot(y)
    P = (np.eye(4) - K @ H) @ P

    errors.append(np.linalg.norm(x[:2] - truth[:2]))
    track.append(x.copy())

track = np.array(track)
print("final state", track[-1].round(4))
print(f"RMSE {np.sqrt(np.mean(np.square(errors))):.6f}, trace {np.trace(P):.6f}")
