"""Train a controller to swing up a pendulum by PPO. The weights have the same bits on a CPU and on a GPU.

The pendulum is Gymnasium's Pendulum-v1, and the settings are those of RLtools' benchmark for it.
"""

import argparse
import dataclasses
import itertools
import math
import operator
import pickle
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sateen as st

ROUNDS, STEPS, WORLDS, EPISODE = 74, 1024, 4, 200
BATCH, EPOCHS, HIDDEN = 256, 2, 64
GAMMA, LAMBDA, CLIP, RATE = 0.9, 0.95, 0.2, 0.001

Network = list[tuple[st.Array, st.Array]]
Pendulums = tuple[st.Array, st.Array]


@dataclasses.dataclass
class Weights:
    #: The actor and the critic have one shape, so they are stacked, and learn side by side.
    networks: Network
    log_deviation: st.Array

    @property
    def actor(self) -> Network:
        return [(weight[0], bias[0]) for weight, bias in self.networks]

    @property
    def critic(self) -> Network:
        return [(weight[1], bias[1]) for weight, bias in self.networks]


@dataclasses.dataclass
class Learner:
    """The weights, Adam's running means of their gradients and squared gradients, and its count of steps."""

    weights: Weights
    mean: Weights
    square: Weights
    steps: st.Array


@dataclasses.dataclass
class Run:
    """All that is needed to go on training."""

    rng: st.random.Generator
    learner: Learner
    pendulums: Pendulums
    #: The steps that each pendulum has taken.
    clock: st.Array
    #: The mean and the deviation that observations are normalised by.
    scale: tuple[st.Array, st.Array]
    #: For each round so far, the mean return of an episode while exploring.
    curve: list[float]


def random_pendulums(rng: st.random.Generator, shape: tuple[int, ...], device: st.Device) -> Pendulums:
    """Angles, of which 0 is upright, and speeds."""
    angle = rng.uniform(-math.pi, math.pi, shape, dtype=st.float32, device=device)
    return angle, rng.uniform(-1, 1, shape, dtype=st.float32, device=device)


def swing(pendulums: Pendulums, action: st.Array) -> tuple[Pendulums, st.Array]:
    """The pendulums 0.05 s later, and the reward. An action of 1 is the greatest torque."""
    (angle, speed), torque = pendulums, st.clip(2 * action, -2, 2)
    error = (angle + math.pi) % math.tau - math.pi
    reward = -(error**2 + 0.1 * speed**2 + 0.001 * torque**2)
    speed = st.clip(speed + 0.75 * st.sin(angle) + 0.15 * torque, -8, 8)
    return (angle + 0.05 * speed, speed), reward


def observe(pendulums: Pendulums, scale: tuple[st.Array, st.Array]) -> st.Array:
    (angle, speed), (mean, deviation) = pendulums, scale
    return (st.stack([st.cos(angle), st.sin(angle), speed], axis=-1) - mean) / deviation


def new_network(rng: st.random.Generator, device: st.Device) -> Network:
    def draw(inputs: int, *shape: int) -> st.Array:
        return rng.uniform(-(inputs**-0.5), inputs**-0.5, shape, dtype=st.float32, device=device)

    return [(draw(m, m, n), draw(m, n)) for m, n in itertools.pairwise([3, HIDDEN, HIDDEN, 1])]


@st.custom_vjp
def relu(x: st.Array) -> st.Array:
    """Its slope at 0 is 0, where that of `maximum` is ½. So a gradient needs only its result, and not `x` too."""
    return st.maximum(x, 0)


relu.defvjp(lambda x: (y := relu(x), y), lambda y, cotangent: (st.where(y > 0, cotangent, 0),))


def apply(network: Network, x: st.Array) -> st.Array:
    for weight, bias in network[:-1]:
        x = relu(x @ weight + bias)
    return (x @ network[-1][0] + network[-1][1])[..., 0]


def act(run: Run, pendulums: Pendulums) -> st.Array:
    """The policy's action, with no noise."""
    return apply(run.learner.weights.actor, observe(pendulums, run.scale))


def assign(arrays: Any, values: Any) -> None:
    """Write to a nest of arrays in place, so that a replay finds the new values."""
    st.tree_map(lambda array, value: operator.setitem(array, ..., value), arrays, values)


def explore(run: Run) -> tuple[Pendulums, st.Array, st.Array, st.Array, st.Array]:
    """Move the pendulums on for a round. Give each step's states, noise, actions, rewards and ends of episodes."""
    weights, device = run.learner.weights, run.clock.device
    ends = (run.clock + st.arange(1, STEPS + 1, device=device)[:, None]) % EPISODE == 0
    noise = run.rng.normal(size=(STEPS, WORLDS), dtype=st.float32, device=device)
    nudges = noise * st.exp(weights.log_deviation)

    def step(pendulums: Pendulums, given: tuple[st.Array, st.Array, Pendulums]) -> tuple[Pendulums, Any]:
        nudge, is_end, fresh = given
        action = apply(weights.actor, observe(pendulums, run.scale)) + nudge
        moved = st.tree_map(lambda new, old: st.where(is_end, new, old), fresh, swing(pendulums, action)[0])
        return moved, (pendulums, action)

    starts = random_pendulums(run.rng, (STEPS, WORLDS), device)
    pendulums, (states, actions) = st.scan(step, run.pendulums, (nudges, ends, starts))
    assign((run.pendulums, run.clock), (pendulums, run.clock + STEPS))
    return states, noise, actions, swing(states, actions)[1], ends


def loss(weights: Weights, batch: dict[str, st.Array]) -> st.Array:
    action, value = st.vmap(apply, in_axes=(0, None))(weights.networks, batch["seen"])
    noise = (batch["action"] - action) * st.exp(-weights.log_deviation)
    ratio = st.exp(-0.5 * noise**2 - weights.log_deviation - batch["log_density"])
    advantage = st.standardize(batch["advantage"], epsilon=1e-8)
    gain = st.minimum(ratio * advantage, st.clip(ratio, 1 - CLIP, 1 + CLIP) * advantage)
    return st.mean(0.5 * (value - batch["target"]) ** 2 - gain)


def learn(old: Learner, batch: dict[str, st.Array]) -> tuple[Learner, None]:
    """One step of Adam."""
    slopes, steps = st.grad(loss)(old.weights, batch), old.steps + 1
    mean = st.tree_map(lambda mean, slope: 0.9 * mean + 0.1 * slope, old.mean, slopes)
    square = st.tree_map(lambda square, slope: 0.999 * square + 0.001 * slope**2, old.square, slopes)
    rate = RATE * st.sqrt(1 - 0.999**steps) / (1 - 0.9**steps)
    weights = st.tree_map(lambda w, mean, square: w - rate * mean / (st.sqrt(square) + 1e-8), old.weights, mean, square)
    return Learner(weights, mean, square, steps), None


@st.fuse
def train_round(run: Run) -> st.Array:
    """Explore, and learn from it. Give the mean return of an episode."""
    weights, device = run.learner.weights, run.clock.device
    states, noise, actions, rewards, ends = explore(run)

    seen = observe(st.tree_map(lambda rows, last: st.concat([rows, last[None]]), states, run.pendulums), run.scale)
    values = apply(weights.critic, seen)
    # An episode ends only because its time is up, so its last step says nothing of the value.
    errors = st.where(ends, 0, rewards + GAMMA * values[1:] - values[:-1])

    def look_back(later: st.Array, given: tuple[st.Array, st.Array]) -> tuple[st.Array, st.Array]:
        error, is_end = given
        advantage = error + st.where(is_end, 0, GAMMA * LAMBDA * later)
        return advantage, advantage

    _, advantages = st.scan(look_back, st.zeros_like(errors[0]), (errors, ends), reverse=True)
    data = {"seen": seen[:-1], "action": actions, "advantage": advantages, "target": advantages + values[:-1]}
    data["log_density"] = -0.5 * noise**2 - weights.log_deviation

    order = st.concat([run.rng.permutation(STEPS * WORLDS, device=device) for _ in range(EPOCHS)]).reshape(-1, BATCH)
    batches = st.tree_map(lambda x: st.take(x.reshape(-1, *x.shape[2:]), order, axis=0, mode="clip"), data)
    assign(run.learner, st.scan(learn, run.learner, batches)[0])
    return EPISODE * st.mean(rewards)


def rounds(run: Run) -> Iterator[float]:
    """Train on, and give each round's mean return. The first round is recorded, and the others replay it."""
    recording, mean_return = st.record(lambda: train_round(run), device=run.clock.device)
    while True:
        yield float(mean_return)
        recording.replay()


def start(seed: int, device: st.Device) -> Run:
    rng, number = st.random.default_rng(seed), st.zeros((), st.float32, device=device)
    networks = st.tree_map(lambda *both: st.stack(both), new_network(rng, device), new_network(rng, device))
    weights = Weights(networks, number + math.log(2))
    learner = Learner(weights, st.tree_map(st.zeros_like, weights), st.tree_map(st.zeros_like, weights), number)
    clock, scale = st.zeros((), st.int64, device=device), (st.tile(number, 3), st.tile(number + 1, 3))
    run = Run(rng, learner, random_pendulums(rng, (WORLDS,), device), clock, scale, [])
    # The untrained policy shows what observations are like.
    run.scale = st.mean_std(observe(explore(run)[0], scale), axis=(0, 1))
    run.clock.fill(0)
    return run


def score(run: Run) -> float:
    """The mean return from 1,000 starts, with no noise."""

    def step(pendulums: Pendulums, _: None) -> tuple[Pendulums, st.Array]:
        return swing(pendulums, act(run, pendulums))

    pendulums = random_pendulums(st.random.default_rng(0), (1000,), run.clock.device)
    return float(st.scan(step, pendulums, length=EPISODE)[1].sum(axis=0).mean())


def on(device: st.Device, run: Run) -> Run:
    moved: Run = st.tree_map(lambda leaf: leaf.to_device(device) if isinstance(leaf, st.Array) else leaf, run)
    return moved


def digest(weights: Weights) -> int:
    parts: list[st.Array] = []
    st.tree_map(lambda part: parts.append(part.ravel()), weights)
    return st.concat(parts).digest()


def draw(curve: list[float], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.2), layout="constrained")
    axes = figure.add_subplot(xlabel="round", ylabel="mean return while exploring", title="PPO on the pendulum")
    axes.plot(range(1, len(curve) + 1), curve)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=st.Device, default="cpu")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=ROUNDS, help="stop once this many are done")
    parser.add_argument("--save", type=Path, help="write the run to this file at the end")
    parser.add_argument("--resume", type=Path, help="go on from a saved run; it is a pickle, so open only your own")
    parser.add_argument("--plot", type=Path, help="also draw the learning curve to this image, with matplotlib")
    parser.add_argument("--export", type=Path, help="write the policy to this C header, for a microcontroller")
    options = parser.parse_args()

    began = time.perf_counter()
    run = (
        on(options.device, pickle.loads(options.resume.read_bytes()))
        if options.resume
        else start(options.seed, options.device)
    )
    for mean_return in itertools.islice(rounds(run), max(0, options.rounds - len(run.curve))):
        run.curve.append(mean_return)
        if len(run.curve) % 4 == 1 or len(run.curve) == options.rounds:
            print(f"round {len(run.curve):3}: {run.curve[-1]:6.0f} {'#' * round(50 + run.curve[-1] / 33)}", flush=True)
    seconds = time.perf_counter() - began

    if options.save:
        options.save.write_bytes(pickle.dumps(on(st.Device("cpu"), run)))
    print(f"return {score(run):.1f}\nseconds {seconds:.3f}\ndigest {digest(run.learner.weights):016x}")
    if options.export:
        pendulum = st.tree_map(lambda part: part[0], run.pendulums)
        options.export.write_text(st.export(lambda pendulum: act(run, pendulum), pendulum, name="policy"))
    if options.plot:
        draw(run.curve, options.plot)


if __name__ == "__main__":
    main()
