"""Write what the programs here need besides `policy.h`, and what they should print, for the policy of `ppo.py`."""

import argparse
import itertools
import math
import struct
import sys
from pathlib import Path

import sateen as st

sys.path.insert(0, str(Path(__file__).parents[2] / "python/examples"))
import ppo  # noqa: E402

BATCH, RATE = 32, 0.001
#: The board's motor gives this share of the torque that is asked of it.
STRENGTH = 0.7


def bits(*numbers: st.Array) -> str:
    return " ".join(["bits", *(struct.pack(">f", number.item()).hex() for number in numbers)]) + "\n"


def replay(run: ppo.Run) -> dict[str, str]:
    """The simulation, one swing up, and the weights for the same program in `sateen-fixed`."""
    pendulum, lines = (st.asarray(math.pi, dtype=st.float32), st.zeros((), dtype=st.float32)), []
    for _ in range(ppo.EPISODE):
        pendulum, _ = ppo.swing(pendulum, ppo.act(run, pendulum))
        lines.append(bits(*pendulum))
    swing = st.export(lambda pendulum, action: ppo.swing(pendulum, action)[0], pendulum, pendulum[0], name="swing")
    names = ["MEAN", "DEVIATION", "FIRST", "FIRST_BIAS", "SECOND", "SECOND_BIAS", "LAST", "LAST_BIAS"]
    statics = [
        f"static {name}: Tensor<f32, Shape{x.ndim}<{', '.join(map(str, x.shape))}>> = Tensor::new({x.tolist()});\n"
        for name, x in zip(names, itertools.chain(run.scale, *run.learner.weights.actor), strict=True)
    ]
    return {"swing.h": swing, "replay.txt": "".join(lines), "weights.rs": "".join(statics)}


def fine_tune(run: ppo.Run) -> dict[str, str]:
    """A step of Adam that teaches the policy to make up for a weak motor, and what 40 of them give."""
    actor = run.learner.weights.actor
    trained = st.concat([part.ravel() for layer in actor for part in layer])

    def loss(weights: st.Array, pendulums: ppo.Pendulums) -> st.Array:
        ends = itertools.accumulate(part.size for layer in actor for part in layer)
        network = st.tree_map(lambda part: weights[: next(ends)][-part.size :].reshape(part.shape), actor)
        return st.mean(
            (STRENGTH * ppo.apply(network, ppo.observe(pendulums, run.scale)) - ppo.act(run, pendulums)) ** 2
        )

    def tune(
        weights: st.Array, mean: st.Array, square: st.Array, steps: st.Array, rng: st.random.Generator
    ) -> st.Array:
        value, slope = st.value_and_grad(loss)(weights, ppo.random_pendulums(rng, (BATCH,), st.Device("cpu")))
        steps[...] += 1
        mean[...] = 0.9 * mean + 0.1 * slope
        square[...] = 0.999 * square + 0.001 * slope**2
        weights -= RATE * st.sqrt(1 - 0.999**steps) / (1 - 0.9**steps) * mean / (st.sqrt(square) + 1e-8)
        return value

    weights, zeros = trained.copy(), st.zeros_like(trained)
    state = weights, zeros.copy(), zeros.copy(), st.zeros((), dtype=st.float32), st.random.default_rng(1)
    headers = {"trained.h": st.export(lambda: trained, name="trained"), "tune.h": st.export(tune, *state, name="tune")}
    losses = [tune(*state) for _ in range(40)]
    print(f"the loss falls from {losses[0].item():.3g} to {losses[-1].item():.3g}")
    checksum = sum(memoryview(weights).cast("B").cast("I")) % 2**32
    return {**headers, "tune.txt": "".join(map(bits, losses)) + f"bits {checksum:08x}\n"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the files go")
    folder, run = parser.parse_args().folder, ppo.start(0, st.Device("cpu"))
    while len(run.curve) < ppo.ROUNDS:
        run.curve.append(float(ppo.train_round(run)))
    for name, text in (replay(run) | fine_tune(run)).items():
        (folder / name).write_text(text)


if __name__ == "__main__":
    main()
