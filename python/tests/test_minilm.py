"""The MiniLM example: the real model against reference embeddings, and its architecture on every device."""

import json
import os
import subprocess
import sys
from pathlib import Path

import minilm
import numpy as np
import pytest
from checks import counting
from minilm_timing import pytorch_encoder, random_batch, random_weights

import sateen as st

REFERENCE = json.loads((Path(__file__).parent / "data/minilm.json").read_text("utf-8"))


def run(*arguments, **environment):
    command = [sys.executable, minilm.__file__, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


@pytest.fixture
def downloads():
    pytest.importorskip("huggingface_hub")
    pytest.importorskip("tokenizers", "1")


@pytest.fixture(scope="module")
def weights():
    return random_weights(st.Device("cpu"))


def test_the_real_model_gives_the_reference_embeddings(downloads, device, tmp_path):
    done = run("--device", device, "--out", tmp_path / "out.npy", *REFERENCE)
    assert done.returncode == 0, done.stderr
    expected = np.array(list(REFERENCE.values()))
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), expected, rtol=0, atol=1e-5)
    printed = [[float(word) for word in line.split()[:3]] for line in done.stdout.splitlines()[:3]]
    np.testing.assert_allclose(printed, expected @ expected.T, rtol=0, atol=1e-3)


def test_the_real_model_has_the_same_bits_on_every_device_and_thread_count(downloads):
    runs = [run("--device", device, *REFERENCE) for device in st.Device.all()]
    runs.append(run("--device", "cpu", *REFERENCE, SATEEN_THREADS="1", SATEEN_ISA="scalar"))
    assert len({done.stdout.splitlines()[-1].split()[1] for done in runs}) == 1


def test_an_empty_sentence_has_an_embedding_and_a_long_one_is_cut(downloads):
    tokens, mask = minilm.tokenise(["", "word " * 1000], st.Device("cpu"))
    assert tokens.shape == (2, minilm.MOST_TOKENS)
    assert mask.sum(1).tolist() == [2, minilm.MOST_TOKENS]


def test_an_unknown_device_gets_one_line():
    done = run("--device", "abacus", "A sentence.")
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1 and "abacus" in done.stderr


def test_random_weights_give_the_same_bits_on_the_gpu(weights, gpu):
    on_cpu = minilm.Encoder(weights)(*random_batch(3, 21, st.Device("cpu")))
    on_gpu = minilm.Encoder(random_weights(gpu))(*random_batch(3, 21, gpu))
    assert st.all_finite(on_cpu)
    assert on_gpu.digest() == on_cpu.digest()


def test_fusing_and_padding_change_no_bit(weights, device, monkeypatch):
    encoder = minilm.Encoder({name: array.to_device(device) for name, array in weights.items()})
    tokens, mask = random_batch(3, 21, device)
    with counting(device) as fused:
        batch = encoder(tokens, mask)
    assert encoder(tokens[2:, :19], mask[2:, :19]).digest() == batch[2:].digest()
    for name in ("look_up", "layer", "pool"):
        monkeypatch.setattr(minilm, name, getattr(minilm, name).__wrapped__)
    with counting(device) as unfused:
        assert encoder(tokens, mask).digest() == batch.digest()
    assert 2 * fused.launches < unfused.launches


def test_random_weights_give_what_they_give_in_pytorch(weights, device):
    pytest.importorskip("torch")
    expected = pytorch_encoder(weights)(*random_batch(3, 21, "cpu"))
    encoder = minilm.Encoder({name: array.to_device(device) for name, array in weights.items()})
    assert st.max_abs(encoder(*random_batch(3, 21, device)).to_device("cpu") - expected) < 1e-5
