"""The manual's examples run, and the stubs describe the package."""

import ast
import re
import runpy
from pathlib import Path

import pytest

import sateen as st

ROOT = Path(__file__).parents[2]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


PAGES = [page for page in (ROOT / "README.md", ROOT / "python/README.md", *ROOT.glob("docs/*.md")) if examples(page)]


@pytest.mark.parametrize("page", sorted(page.relative_to(ROOT).as_posix() for page in PAGES))
def test_the_examples_run_in_order(page, tmp_path, monkeypatch):
    code = "\n".join(examples(ROOT / page))
    for client in set(re.findall(r"^(?:from|import) (dask|einops|scipy|sklearn)\b", code, re.MULTILINE)):
        pytest.importorskip(client)
    monkeypatch.chdir(tmp_path)
    exec(compile(code, page, "exec"), {})


def test_the_page_of_operations_is_current():
    script = runpy.run_path(str(ROOT / "scripts/operations.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"](), "run scripts/operations.py"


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
