"""The manual's snippets run or are true of the tree, and the stubs describe the package."""

import ast
import platform
import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import sateen as st

ROOT = Path(__file__).parents[2]
SCRIPTS = ("scripts/", "firmware/c/run")
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text("utf-8")
    for pattern in ("README.md", "CONTRIBUTING.md", "python/README.md", "crates/*/README.md", "docs/*.md")
    for page in sorted(ROOT.glob(pattern))
}


def snippets(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page, "python")])
def test_the_examples_run_in_order(page, tmp_path, monkeypatch):
    code = "\n".join(snippets(page, "python"))
    for client in set(re.findall(r"^(?:from|import) (dask|einops|scipy|sklearn)\b", code, re.MULTILINE)):
        pytest.importorskip(client)
    monkeypatch.chdir(tmp_path)
    exec(compile(code, page, "exec"), {})


def test_every_page_with_rust_in_it_is_among_the_doctests():
    source = ROOT / "crates/sateen-manual/src/lib.rs"
    included = {(source.parent / path).resolve() for path in re.findall(r'include_str!\("(.*)"', source.read_text())}
    assert included == {(ROOT / page).resolve() for page in PAGES if snippets(page, "rust")}


def test_each_quotation_stands_in_the_file_that_is_named_before_it():
    quoted = r"`([\w/.-]+)`:\n\n```(?:rs|pyi)\n(.*?)^```"
    quotations = re.findall(quoted, "".join(PAGES.values()), re.DOTALL | re.MULTILINE)
    assert len(quotations) == sum(len(snippets(page, "(?:rs|pyi)")) for page in PAGES) > 0
    for path, quotation in quotations:
        assert " ".join(quotation.split()) in " ".join((ROOT / path).read_text("utf-8").split()), path


def commands():
    """Give the words of each shell command, with the folder that it runs in."""
    for snippet in (snippet for page in PAGES for snippet in snippets(page, "sh")):
        folder = ROOT
        for words in filter(None, (shlex.split(line, comments=True) for line in re.split(r"\n|&&", snippet))):
            if words[0] == "cd":
                folder = folder / words[1]
            else:
                yield folder, words


def after(words, *options):
    return next((words[words.index(option) + 1] for option in options if option in words), None)


def test_each_command_names_a_program_and_options_that_exist():
    for folder, words in commands():
        if words[:2] == ["cargo", "run"]:
            example, package = after(words, "--example"), after(words, "-p")
            patterns = [f"crates/*/examples/{example}{end}" for end in (".rs", "/*.rs")]
            patterns = patterns if example else [f"crates/{package}/src/*.rs" if package else "src/**/*.rs"]
            sources = [path for pattern in patterns for path in folder.glob(pattern)]
            arguments = words[words.index("--") + 1 :] if "--" in words and folder == ROOT else []
        else:
            sources = [folder / word for word in words if word.endswith(".py") or word.startswith(SCRIPTS)]
            arguments = words
        if not sources:
            assert words[0] in ("export", "mkdir", "pip", "rustup"), words
            continue
        text = "".join(source.read_text("utf-8") for source in sources).replace("_", "-")
        assert all(option in text for option in re.findall(r"--([\w-]+)", " ".join(arguments))), words


# The full sweep and the benchmarks take minutes, and `scripts/test-cross` runs the pendulum.
QUICK = [
    words
    for folder, words in commands()
    if folder == ROOT and words[:2] == ["cargo", "run"] and not re.search("cuda|pendulum", " ".join(words))
]


@pytest.mark.parametrize("words", QUICK, ids=" ".join)
def test_the_quick_cargo_commands_run(words):
    """They run as `cargo test` built them, which saves a release build."""
    if "sateen-accuracy" in words and (platform.libc_ver()[0], platform.machine()) != ("glibc", "x86_64"):
        pytest.skip("the sweep's reference is the GNU C library on x86-64")
    folder = ROOT / "target/debug" / ("examples" if "--example" in words else "")
    program = shutil.which(after(words, "--example", "-p"), path=folder) or pytest.skip("run `cargo test` first")
    arguments = words[words.index("--") + 1 :] if "--" in words else []
    output = subprocess.run([program, *arguments], check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout
    if ">" in words:
        assert output == (ROOT / after(words, ">")).read_text("utf-8")


def test_each_link_leads_to_a_page_and_a_heading():
    for page, text in PAGES.items():
        for path, anchor in re.findall(
            r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", re.sub(r"(?s)```.*?```", "", text)
        ):
            target = (ROOT / page).parent / path if path else ROOT / page
            assert target.exists(), (page, path)
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (
                page,
                anchor,
            )


def test_the_package_has_the_projects_licences():
    for name in ("LICENSE-APACHE", "LICENSE-MIT"):
        assert (ROOT / "python" / name).read_bytes() == (ROOT / name).read_bytes()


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
