"""Embed sentences with all-MiniLM-L6-v2, a six-layer BERT encoder, and print how similar they are.

The model is downloaded once (90 MB), and runs in Sateen alone. It needs `huggingface_hub` and `tokenizers` 1.x.
"""

import argparse
import math
import sys

import sateen as st

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
LAYERS, HEADS, MOST_TOKENS = 6, 12, 256

Weights = dict[str, st.Array]


def within(weights: Weights, prefix: str) -> Weights:
    return {name.removeprefix(prefix): array for name, array in weights.items() if name.startswith(prefix)}


def layer_norm(x: st.Array, weights: Weights, name: str) -> st.Array:
    centred = x - x.mean(-1, keepdims=True)
    return centred / st.sqrt(x.var(-1, keepdims=True) + 1e-12) * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def softmax(x: st.Array) -> st.Array:
    powers = st.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def gelu(x: st.Array) -> st.Array:
    return 0.5 * x * (1 + st.erf(x * math.sqrt(0.5)))


@st.fuse
def look_up(tokens: st.Array, weights: Weights) -> st.Array:
    words = weights["word_embeddings.weight"][tokens]
    positions = weights["position_embeddings.weight"][: tokens.shape[1]]
    return layer_norm(words + weights["token_type_embeddings.weight"][0] + positions, weights, "LayerNorm")


@st.fuse
def layer(x: st.Array, mask: st.Array, weights: Weights) -> st.Array:
    """One layer of the encoder. One plan serves all six."""

    def dense(x: st.Array, name: str) -> st.Array:
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    query, key, value = (
        dense(x, f"attention.self.{name}").reshape(*mask.shape, HEADS, -1).swapaxes(1, 2)
        for name in ("query", "key", "value")
    )
    scores = query @ key.mT / math.sqrt(query.shape[-1])
    attention = softmax(st.where(mask[:, None, None, :], scores, -st.inf))
    context = (attention @ value).swapaxes(1, 2).reshape(x.shape)
    x = layer_norm(x + dense(context, "attention.output.dense"), weights, "attention.output.LayerNorm")
    return layer_norm(x + dense(gelu(dense(x, "intermediate.dense")), "output.dense"), weights, "output.LayerNorm")


@st.fuse
def pool(x: st.Array, mask: st.Array) -> st.Array:
    """The mean of each sentence's tokens, scaled to unit length."""
    total = st.where(mask[..., None], x, 0).sum(1)
    return total / st.norm(total, -1, keepdims=True)


class Encoder:
    """The model. An embedding has the same bits on every device, whatever else is in its batch."""

    def __init__(self, weights: Weights) -> None:
        self.embeddings = within(weights, "embeddings.")
        self.layers = [within(weights, f"encoder.layer.{number}.") for number in range(LAYERS)]

    def __call__(self, tokens: st.Array, mask: st.Array) -> st.Array:
        """Embed each row of tokens. The mask is false where a row is padded."""
        x = look_up(tokens, self.embeddings)
        for weights in self.layers:
            x = layer(x, mask, weights)
        return pool(x, mask)


def download(name: str) -> str:
    from huggingface_hub import hf_hub_download

    return hf_hub_download(MODEL, name)


def tokenise(sentences: list[str], device: st.Device) -> tuple[st.Array, st.Array]:
    from tokenizers import Padding, Tokenizer, Truncation

    tokenizer = Tokenizer.from_file(download("tokenizer.json")).compile()
    rows = tokenizer.encode_batch(sentences, padding=Padding(), truncation=Truncation(max_length=MOST_TOKENS))
    tokens = st.asarray([row.ids for row in rows], device=device)
    return tokens, st.asarray([row.attention_mask for row in rows], st.bool, device=device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="+", metavar="SENTENCE", help=f"cut after {MOST_TOKENS} tokens")
    parser.add_argument("--device", help="cpu, cuda or cuda:N (default: the first GPU, else the CPU)")
    parser.add_argument("--out", metavar="FILE.npy", help="save the embeddings, one row for each sentence")
    options = parser.parse_args()

    device = st.Device(options.device) if options.device else st.Device.best()
    encoder = Encoder(st.load(download("model.safetensors"), device=device))
    embeddings = encoder(*tokenise(options.sentences, device))
    if options.out:
        st.save(options.out, embeddings)

    similarities = embeddings @ embeddings.T
    for row, sentence in zip(similarities.tolist(), options.sentences, strict=True):
        print(*(f"{similarity:6.3f}" for similarity in row), "", sentence)
    print(f"digest {embeddings.digest():016x} on {device}")


if __name__ == "__main__":
    try:
        main()
    except (ImportError, MemoryError, OSError, ValueError) as error:
        sys.exit(f"minilm: {error}")
