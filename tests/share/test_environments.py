"""The kernel's own Python, R and packages, as Binder is told of them."""

import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pytest
import yaml
from nbclient import NotebookClient

from openai4s_jupyter.share import environment
from openai4s_jupyter.share.configuration import version_notes
from openai4s_jupyter.share.environment import find_uv, pip_mirror
from openai4s_jupyter.share.folder import intact_manifest
from openai4s_jupyter.share.programs import ProgramError
from tests.agents import read_notebook
from tests.conftest import require_program
from tests.share.authors import NAME, add_kernel, environment_without_us, inputs, put, repo2docker, share, statuses

ROOT = Path(__file__).parents[2]


def install(site, name, *, fields="", origin=None):
    info = f"{name}-1.0.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{fields}"
    put(site, {f"{name}.py": "", f"{info}/METADATA": metadata, f"{info}/RECORD": f"{name}.py,,\n"})
    if origin:
        put(site, {f"{info}/direct_url.json": json.dumps(origin)})


@pytest.fixture(scope="module")
def laptop(tmp_path_factory):
    python, site = environment_without_us(tmp_path_factory.mktemp("laptop"))
    install(site, "appnope", fields="Classifier: Operating System :: MacOS :: MacOS X\n")
    install(site, "wheeled", origin={"url": "file:///wheels/wheeled-1.0-py3-none-any.whl", "archive_info": {}})
    install(site, "edited", origin={"url": "file:///code/edited", "dir_info": {"editable": True}})
    install(site, "plain", fields='Requires-Dist: appnope; platform_system == "Darwin"\n')
    return python


@pytest.mark.parametrize(
    ("imports", "reported"),
    [("plain", []), ("plain, appnope, edited, wheeled", ["not made for Linux", "an editable install", "from a file"])],
)
def test_packages_that_a_stranger_cannot_get_are_never_copied(imports, reported, laptop, author, workspace, bundle):
    add_kernel("laptop", laptop)
    report = share(author.write(workspace, f"import {imports}", order=[], kernel="laptop"))
    assert (report.verified, statuses(report)) == (not reported, ["identical"])
    assert all(words in problem for words, problem in zip(reported, report.problems, strict=True))
    pins = (bundle / "binder/requirements.txt").read_text().split()
    assert [pin.partition("==")[0] for pin in pins] == ["ipykernel", "ipython", "plain"]


def test_a_kernel_with_another_name_and_python_is_shared_as_python3(author, workspace, bundle, tmp_path):
    """A bare machine has one Python, so this one only says that it is another, from conda."""
    python, site = environment_without_us(tmp_path / "mine")
    install(site, "mine")
    record = {
        "name": "mine-base",
        "version": "1.0",
        "channel": "bioconda/noarch",
        "files": ["mine-1.0.dist-info/RECORD"],
    }
    put(tmp_path / "mine", {"conda-meta/mine-base.json": json.dumps(record)})
    put(site, {"other.pth": "import platform; platform.python_version = lambda: '3.10.4'"})
    add_kernel("conda-env-mine-py", python)
    report = share(author.write(workspace, "import mine", order=[], kernel="conda-env-mine-py"))
    assert (report.verified, "Python 3.10.4" in report.environment) == (True, True)
    assert read_notebook(bundle / NAME).metadata.kernelspec.name == "python3"
    wanted = yaml.safe_load((bundle / "binder/environment.yml").read_text())
    assert (wanted["channels"][1:], wanted["dependencies"][:2]) == (["bioconda"], ["python=3.10", "mine-base=1.0"])
    assert "binder/environment.yml" in repo2docker(bundle)


@pytest.mark.timeout(600)
@pytest.mark.skipif(not shutil.which("micromamba"), reason="only micromamba can build a real conda environment")
def test_a_real_conda_environment_is_built_anew_from_the_bundle(author, workspace, bundle, tmp_path):
    version = "3.12" if sys.version_info[:2] != (3, 12) else "3.13"
    create = ["micromamba", "create", "-qy", "--no-pyc", "-c", "conda-forge", "-p", tmp_path / "mine"]
    subprocess.run([*create, f"python={version}", "ipykernel", "toolz"], check=True)
    add_kernel("conda-env-mine-py", tmp_path / "mine/bin/python")
    source = "import sys, toolz\nprint('{}.{}'.format(*sys.version_info))"
    report = share(author.write(workspace, source, order=[], kernel="conda-env-mine-py"), environment="new")
    assert (report.verified, report.problems) == (True, ())
    assert "micromamba built from binder/environment.yml" in report.environment
    notebook = read_notebook(bundle / NAME)
    assert (notebook.metadata.kernelspec.name, "".join(notebook.cells[0].outputs[0].text)) == (
        "python3",
        f"{version}\n",
    )
    assert f"  - python={version}\n" in (text := (bundle / "binder/environment.yml").read_text())
    assert "  - toolz=" in text


def test_an_r_notebook_is_verified_and_accepted_by_binder(workspace, bundle):
    require_program("R")
    put(workspace, {"in.csv": "x\n1\n2\n", "other.csv": "private"})
    cells = ("set.seed(1)\nrows <- read.csv('in.csv')", "plot(rows$x, rnorm(2))", "jsonlite::toJSON(rows)")
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])
    notebook.metadata.kernelspec = {"name": "ir", "display_name": "R", "language": "R"}
    NotebookClient(notebook, resources={"metadata": {"path": workspace}}).execute()
    nbformat.write(notebook, workspace / NAME)
    report = share(workspace / NAME, environment="new")
    assert (report.verified, report.problems, inputs(report)) == (True, (), ["in.csv"])
    readme = (bundle / "README.md").read_text()
    assert "were not installed anew" in report.environment in readme and "install.R was not tried" in readme
    assert read_notebook(bundle / NAME).metadata.kernelspec.name == "ir"
    assert 'install_version("jsonlite"' in (bundle / "binder/install.R").read_text()
    assert "binder/install.R" in repo2docker(bundle)


def test_binder_accepts_this_repository_and_its_example_is_as_it_was_verified():
    assert '-r "binder/requirements.txt"' in repo2docker(ROOT)
    assert intact_manifest(ROOT / "binder/example").verified


def test_the_mirror_that_pip_is_set_to_is_used(tmp_path, monkeypatch):
    for name in ("PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    put(tmp_path, {"pip.conf": "[global]\r\nindex-url = file:///mirror%20one\r\n"})
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    assert pip_mirror() == {"UV_DEFAULT_INDEX": "file:///mirror%20one"}


async def test_uv_is_fetched_once_and_a_failure_to_fetch_it_is_explained(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert await find_uv(pytest.fail) == f"{sysconfig.get_path('scripts')}/uv"
    monkeypatch.setattr(environment, "sysconfig", SimpleNamespace(get_path=lambda _: str(tmp_path)))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with monkeypatch.context() as offline:
        offline.setenv("PIP_NO_INDEX", "1")
        offline.setenv("PIP_FIND_LINKS", str(tmp_path))
        with pytest.raises(ProgramError, match=r"uv is not on the PATH, and pip could not fetch it: .*No matching"):
            await find_uv(print)
    said = []
    uv = await find_uv(said.append)
    assert subprocess.check_output([uv, "--version"]).startswith(b"uv ")
    assert (await find_uv(said.append), len(said)) == (uv, 1)


def test_a_python_that_binder_lacks_is_named():
    assert version_notes("3.9") == version_notes("3.14") == []
    assert "Python 3.15" in version_notes("3.15")[0]
