"""The manual's examples run, and it leaves nothing out."""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from streamnb import Client, NaiveBayes, Recipe
from streamnb.cli import app
from streamnb.config import Settings
from streamnb.testing import fake_service

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path.read_text("utf-8") for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}
COMMANDS = {
    f"{name} {inner}".strip(): command
    for name, outer in typer.main.get_command(app).commands.items()
    for inner, command in getattr(outer, "commands", {"": outer}).items()
}


def blocks(page, language):
    return "".join(re.findall(rf"(?ms)^```{language}\n(.*?)^```", PAGES[page]))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "pycon")])
def test_python_examples(page):
    with fake_service("support") as fake:
        examples = doctest.DocTestParser().get_doctest(
            blocks(page, "pycon"), {"url": fake.url}, page, page, 0
        )
        assert doctest.DocTestRunner().run(examples).failed == 0


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console")])
def test_shell_examples(page, server_program, tmp_path_factory):
    lines = blocks(page, "console").splitlines(keepends=True)
    script = "".join(line[2:] for line in lines if line.startswith("$ "))
    expected = "".join(line for line in lines if not line.startswith("$ "))
    if not shutil.which("redis-cli"):
        script = script.replace("redis-cli", "valkey-cli")
    if "node " in script and subprocess.run(["sh", "-c", "node -e 'require(\"redis\")'"]).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no node with `redis` on NODE_PATH")
    folder = tmp_path_factory.mktemp("d")
    (folder / "examples").symlink_to(ROOT / "examples")
    for name, content in re.findall(r"(?ms)^With this in `(\S+)`:\n\n```\w+\n(.*?)^```", PAGES[page]):
        (folder / name).write_text(content)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "STREAMNB_DATA_DIR": str(folder)}

    shown = subprocess.run(
        ["bash", "-c", script + "streamnb stop >&2"],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
    )

    assert doctest.OutputChecker().check_output(expected, shown.stdout, doctest.ELLIPSIS), (
        shown.stdout + shown.stderr
    )


def test_everything_is_documented():
    methods = [name for kind in (Client, NaiveBayes) for name in vars(kind) if callable(getattr(kind, name))]
    wanted = {
        "commands.md": [f"| `{name}" for name in COMMANDS],
        "operations.md": [f"`STREAMNB_{name.upper()}`" for name in Settings.model_fields],
        "model.md": [f"`{name}`" for name in Recipe.model_fields],
        "python.md": [f"`{name}(" for name in methods if name[0] != "_"],
        "README.md": [f"(docs/{page})" for page in PAGES if page != "README.md"],
    }
    assert [(page, part) for page, parts in wanted.items() for part in parts if part not in PAGES[page]] == []


def test_every_link_leads_somewhere():
    def anchors(file):
        headings = re.findall(r"(?m)^#+ (.*)", file.read_text("utf-8"))
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.md")):
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
    assert broken == []


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_an_example_and_json(name):
    assert f"streamnb {name}" in COMMANDS[name].help.partition("Example")[2]
    assert any("--json" in option.opts for option in COMMANDS[name].params)
