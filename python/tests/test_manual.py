"""The manual's examples run, and the stubs describe the package."""

import ast
import re
from pathlib import Path

import pytest

import sateen as st

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", ["docs/python.md", "docs/from-numpy.md", "python/README.md"])
def test_the_examples_run_in_order(page):
    examples = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.DOTALL | re.MULTILINE)
    assert examples
    exec("\n".join(examples), {})


def declared(body):
    return {node.target.id if isinstance(node, ast.AnnAssign) else getattr(node, "name", "_") for node in body}


def public(names):
    return {name for name in names if not name.startswith("_")}


def test_the_stubs_name_all_that_is_public():
    stub = ast.parse(Path(st.__file__).with_name("_native.pyi").read_text("utf-8"))
    assert public(declared(stub.body)) == set(st._native.__all__)
    for node in stub.body:
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
            assert public(declared(node.body)) == public(dir(getattr(st, node.name)))
