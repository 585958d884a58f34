"""Reinforcement learning: tabular Q-learning on a cliff walk."""

import numpy as np

ROWS, COLUMNS = 4, 12
MOVES = np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])
rewards = np.full((ROWS, COLUMNS), -1.0)
rewards[-1, 1:-1] = -100


def step(state: tuple[int, int], action: int) -> tuple[tuple[int, int], float]:
    row = min(max(state[0] + MOVES[action, 0], 0), ROWS - 1)
    column = min(max(state[1] + MOVES[action, 1], 0), COLUMNS - 1)
    reward = rewards[row, column]
    return ((ROWS - 1, 0) if reward == -100 else (row, column)), reward


np.random.seed(0)
Q = np.zeros((ROWS, COLUMNS, 4))
returns = np.zeros(400)
for episode in range(len(returns)):
    state = (ROWS - 1, 0)
    while state != (ROWS - 1, COLUMNS - 1):
        if np.random.uniform() < 0.1:
            action = np.random.choice(4)
        else:
            values = Q[state]
            action = np.random.choice(np.flatnonzero(values == values.max()))
        following, reward = step(state, action)
        Q[state][action] += 0.5 * (reward + 0.99 * np.max(Q[following]) - Q[state][action])
        returns[episode] += reward
        state = following

print("mean return by hundred:", returns.reshape(-1, 100).mean(axis=1))
for row in np.argmax(Q, axis=2):
    print("".join("^v<>"[action] for action in row))
