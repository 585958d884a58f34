"""Time minilm.py's encoder beside the same one in eager PyTorch. The weights are random, so nothing is downloaded."""

import argparse
import time
from collections.abc import Callable
from functools import partial

from minilm import HEADS, LAYERS, Encoder, Weights

import sateen as st

WORDS, WIDTH = 30522, 384
#: Sentences in a batch, and tokens in each.
BATCHES = ((1, 16), (8, 32), (16, 128))

Encode = Callable[[st.Array, st.Array], st.Array]


def random_weights(device: st.Device) -> Weights:
    """Weights of the model's names and shapes, the same on every device."""
    tables = {"word": WORDS, "position": 512, "token_type": 2}
    dense = {f"attention.{name}": (WIDTH, WIDTH) for name in ("self.query", "self.key", "self.value", "output.dense")}
    dense |= {"intermediate.dense": (4 * WIDTH, WIDTH), "output.dense": (WIDTH, 4 * WIDTH)}
    norms = {"attention.output.LayerNorm": (WIDTH,), "output.LayerNorm": (WIDTH,)}
    modules = {f"encoder.layer.{n}.{name}": shape for n in range(LAYERS) for name, shape in (dense | norms).items()}
    modules["embeddings.LayerNorm"] = (WIDTH,)

    draw = partial(st.random.default_rng(0).normal, scale=0.05, dtype=st.float32, device=device)
    weights = {f"embeddings.{name}_embeddings.weight": draw(size=(rows, WIDTH)) for name, rows in tables.items()}
    for name, shape in modules.items():
        weights[f"{name}.weight"] = draw(1.0 if name.endswith("LayerNorm") else 0.0, size=shape)
        weights[f"{name}.bias"] = draw(size=shape[0])
    return weights


def random_batch(sentences: int, length: int, device: st.Device) -> tuple[st.Array, st.Array]:
    """Tokens and their mask. Each sentence is one token shorter than the one before."""
    tokens = st.random.default_rng(1).integers(WORDS, size=(sentences, length), device=device)
    return tokens, st.arange(length, device=device) < length - st.arange(sentences, device=device)[:, None]


def pytorch_encoder(weights: Weights) -> Encode:
    """The encoder on PyTorch's fused attention, layer norm and GELU."""
    import torch
    from torch.nn import functional

    w = {name: torch.from_dlpack(array).clone() for name, array in weights.items()}

    def dense(x: torch.Tensor, name: str) -> torch.Tensor:
        return functional.linear(x, w[f"{name}.weight"], w[f"{name}.bias"])

    def norm(x: torch.Tensor, name: str) -> torch.Tensor:
        return functional.layer_norm(x, (WIDTH,), w[f"{name}.LayerNorm.weight"], w[f"{name}.LayerNorm.bias"], 1e-12)

    @torch.inference_mode()
    def encode(tokens: st.Array, mask: st.Array) -> st.Array:
        present = torch.from_dlpack(mask)
        x = functional.embedding(torch.from_dlpack(tokens), w["embeddings.word_embeddings.weight"])
        x += w["embeddings.token_type_embeddings.weight"][0]
        x = norm(x + w["embeddings.position_embeddings.weight"][: x.shape[1]], "embeddings")
        for name in (f"encoder.layer.{number}" for number in range(LAYERS)):
            parts = [dense(x, f"{name}.attention.self.{part}") for part in ("query", "key", "value")]
            heads = [part.unflatten(-1, (HEADS, -1)).transpose(1, 2) for part in parts]
            context = functional.scaled_dot_product_attention(*heads, present[:, None, None, :])
            context = context.transpose(1, 2).flatten(2)
            x = norm(x + dense(context, f"{name}.attention.output.dense"), f"{name}.attention.output")
            hidden = functional.gelu(dense(x, f"{name}.intermediate.dense"))
            x = norm(x + dense(hidden, f"{name}.output.dense"), f"{name}.output")
        return st.from_dlpack(functional.normalize((x * present[..., None]).sum(1)))

    return encode


def milliseconds(call: Callable[[], st.Array]) -> float:
    """The least time of the calls in half a second, and of three at least. Reading a value waits for the device."""
    times: list[float] = []
    while len(times) < 3 or sum(times) < 0.5:
        start = time.perf_counter()
        call().item(0, 0)
        times.append(time.perf_counter() - start)
    return 1e3 * min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=st.Device, default="cpu", help="cpu, cuda or cuda:N")
    device = parser.parse_args().device
    weights = random_weights(device)
    encoders: dict[str, Encode] = {"Sateen": Encoder(weights)}
    encoders["PyTorch"] = pytorch_encoder(weights)
    for sentences, length in BATCHES:
        calls = {name: partial(each, *random_batch(sentences, length, device)) for name, each in encoders.items()}
        difference = st.max_abs(calls["Sateen"]() - calls["PyTorch"]()).item()
        times = ", ".join(f"{name} {milliseconds(call):.2f} ms" for name, call in calls.items())
        print(f"{sentences} x {length} tokens on {device}: {times}; they differ by {difference:.0e}")


if __name__ == "__main__":
    main()
