"""Epidemiology: an SEIR model with seasonal forcing, integrated by the classical Runge-Kutta method."""

import numpy as np


def seir(t: float, y: np.ndarray, beta0: float) -> np.ndarray:
    s, e, i, r = y
    beta = beta0 * (1 + 0.2 * np.cos(2 * np.pi * t / 365))
    new = beta * s * i
    return np.array([r / 400 - new, new - e / 5.2, e / 5.2 - i / 7, i / 7 - r / 400])


def integrate(y0: list[float], ts: np.ndarray, beta0: float) -> np.ndarray:
    ys = np.empty((len(ts), len(y0)))
    ys[0] = y0
    for n in range(len(ts) - 1):
        h = ts[n + 1] - ts[n]
        k1 = seir(ts[n], ys[n], beta0)
        k2 = seir(ts[n] + h / 2, ys[n] + h / 2 * k1, beta0)
        k3 = seir(ts[n] + h / 2, ys[n] + h / 2 * k2, beta0)
        k4 = seir(ts[n] + h, ys[n] + h * k3, beta0)
        ys[n + 1] = ys[n] + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return ys


ts = np.arange(0, 730, 0.5)
for beta0 in (0.25, 0.4, 0.6):
    ys = integrate([0.999, 0.0, 0.001, 0.0], ts, beta0)
    infected = ys[:, 2]
    peaks = np.where((infected[1:-1] > infected[:-2]) & (infected[1:-1] > infected[2:]))[0] + 1
    print(f"beta {beta0}: peak {infected.max():.6f} on day {ts[infected.argmax()]}, waves on days {ts[peaks]}")
    print(np.round(ys[-1], 6), f"person-days {np.trapezoid(infected, ts):.5f}")
