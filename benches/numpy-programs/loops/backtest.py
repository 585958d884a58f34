"""Finance: a GARCH price series, and a mean-reversion strategy on its Bollinger bands."""

import numpy as np

rng = np.random.default_rng(2024)
days, window = 4000, 20
variance, returns = np.zeros(days), np.zeros(days)
variance[0] = 1e-4
for t in range(1, days):
    variance[t] = 2e-6 + 0.08 * returns[t - 1] ** 2 + 0.9 * variance[t - 1]
    returns[t] = rng.normal(0.0002, np.sqrt(variance[t]))
prices = 100 * np.exp(np.cumsum(returns))

cash, shares, trades = 10_000.0, 0, 0
equity, drawdowns = np.array([]), []
for t in range(window, days):
    recent = prices[t - window : t]
    z = (prices[t] - recent.mean()) / recent.std()
    if z < -1.5 and shares == 0:
        shares = int(cash // prices[t])
        cash -= shares * prices[t]
        trades += 1
    elif z > 0.5 and shares > 0:
        cash += shares * prices[t]
        shares = 0
    equity = np.append(equity, cash + shares * prices[t])
    drawdowns.append(1 - equity[-1] / prices[:t].max() * prices[0] / equity[0])

daily = np.diff(equity) / equity[:-1]
print(f"{trades} trades, final equity {equity[-1]:,.2f}")
print(f"Sharpe {np.sqrt(252) * daily.mean() / daily.std(ddof=1):.4f}, VaR {-np.percentile(daily, 5):.4%}")
print(f"drawdown {np.max(1 - equity / np.maximum.accumulate(equity)):.4%}, behind the peak {max(drawdowns):.4f}")
