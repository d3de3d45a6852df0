import doctest
import importlib
import os
import pkgutil
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest

from fedenc.client.deploy.config import BankConfig
from fedenc.common.protocol.plan import Settings
from fedenc.simulations.deployed import free_port

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PACKAGES = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "pycon")], ids=lambda page: page.name)
def test_examples_in_the_docs_print_what_they_show(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest("\n".join(blocks(page, "pycon")), {}, page.name, str(page), 0)
    result = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(examples)
    assert result.attempted
    assert not result.failed


def test_examples_in_docstrings_print_what_they_show():
    found = (pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}.") for package in PACKAGES)
    results = [doctest.testmod(importlib.import_module(module.name)) for modules in found for module in modules]
    assert sum(result.attempted for result in results) >= 5
    assert not any(result.failed for result in results)


def test_the_documented_plan_is_valid_and_shows_every_setting():
    keys = tomllib.loads(blocks(ROOT / "docs" / "protocol.md", "toml")[0])
    assert Settings.of(keys).model_fields_set == set(Settings.model_fields)


def test_the_documented_config_is_valid_and_shows_every_setting():
    keys = tomllib.loads(blocks(ROOT / "docs" / "bank.md", "toml")[0])
    assert BankConfig.of(keys).model_fields_set == set(BankConfig.model_fields)


@pytest.mark.slow
def test_the_guides_trial_on_one_machine_ends_in_joint_encodings(tmp_path):
    (script,) = (block for block in blocks(ROOT / "docs" / "operator.md", "sh") if "localhost" in block)
    script = "trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT\n" + script.replace("9443", str(free_port()))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["bash", "-c", script], cwd=tmp_path, env={**os.environ, "PATH": path, "no_proxy": "*"}, check=True)
    assert (pd.read_csv(tmp_path / "north-table.csv")["source"] == "joint").sum() > 500


def test_links_between_pages_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []


def test_every_source_folder_is_packaged():
    tops = {package.split(".")[1] for package in PACKAGES}
    folders = {path.parent.relative_to(ROOT) for top in tops for path in (ROOT / top).rglob("*.py")}
    assert {".".join(("fedenc", *folder.parts)) for folder in folders} == set(PACKAGES)
