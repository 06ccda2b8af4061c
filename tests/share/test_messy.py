"""Each deterministic notebook is verified and runs for a stranger; no other is verified."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pyarrow
import pytest

from openai4s_jupyter.share.inside import confine
from tests.share.authors import contents, execute_as_stranger, inputs, put, repo2docker, share, sources, statuses
from tests.share.messy import DETERMINISTIC, NOT_REPRODUCIBLE, parquet


@pytest.mark.parametrize("name", DETERMINISTIC)
def test_a_deterministic_notebook_is_verified(name, author, workspace, bundle, stranger):
    cells, how, wanted, says = DETERMINISTIC[name]
    report = share(author.write(workspace, *cells, **how))
    assert (report.verified, report.problems) == (True, ())
    assert inputs(report) == wanted
    assert says in " ".join(report.changes)
    assert sorted(contents(bundle)) == [file.path for file in report.files]
    # The benchmark does this for all of them.
    if wanted:
        execute_as_stranger(stranger, bundle)


@pytest.mark.parametrize("name", NOT_REPRODUCIBLE)
def test_no_other_notebook_is_verified(name, author, workspace, bundle):
    cells, how, _, says = NOT_REPRODUCIBLE[name]
    report = share(author.write(workspace, *cells, **how))
    assert not report.verified
    assert says in " ".join(report.problems)
    assert inputs(report) == []
    assert "**Not verified.**" in (bundle / "README.md").read_text()
    assert json.loads((bundle / "binder/bundle.json").read_text())["verified"] is False


def test_cells_that_ran_out_of_order_cost_one_further_replay(author, workspace):
    report = share(author.write(workspace, "print(x)", "x = 1", order=[1, 0], files={"other.txt": "private"}))
    assert (report.verified, report.runs) == (True, 2)


def test_a_changed_input_shows_as_a_diff(author, workspace):
    notebook = author.write(workspace, "print(0.1 + 0.2)", "print(open('in.txt').read())", files={"in.txt": "old"})
    put(workspace, {"in.txt": "new"})
    notebook.write_text(notebook.read_text().replace("0.30000000000000004", "0.3"))
    report = share(notebook)
    assert (report.verified, statuses(report), report.cells[1].diff) == (False, ["equal", "different"], "-old\n+new")


def test_minimal_keeps_changes_through_aliases_and_drops_the_rest(author, workspace, bundle, stranger):
    cells = ("import math\na = [1]", "b = a", "other = [5]", "b.append(4)", "other.sort()", "print(a)", "math.prod(a)")
    report = share(author.write(workspace, *cells), minimal=True)
    assert (report.verified, report.runs) == (True, 1)
    assert sources(bundle) == [cells[place] for place in (0, 1, 3, 6)]
    execute_as_stranger(stranger, bundle)


def test_minimal_falls_back_to_all_cells_when_its_slice_does_not_reproduce(author, workspace, bundle):
    cells = ("hidden = 5", "globals()['hid' + 'den']")
    report = share(author.write(workspace, *cells), minimal=True)
    assert (report.verified, sources(bundle)) == (True, list(cells))
    assert any("All cells are kept" in note for note in report.notes)


def test_an_absolute_path_runs_only_once_confirmed_and_is_never_verified(author, workspace, tmp_path):
    mark = tmp_path / "ran.txt"
    notebook = author.write(workspace, f"print(1, file=open({str(mark)!r}, 'a'), flush=True)")
    report = share(notebook)
    assert (report.verified, report.runs, statuses(report), mark.read_text()) == (False, 0, ["not_run"], "1\n")
    assert [cell.reasons for cell in report.unconfirmed] == [(f"uses {mark}, outside the bundle",)]
    report = share(notebook, confirm=lambda _: True)
    assert (report.verified, statuses(report), mark.read_text()) == (False, ["identical"], "1\n1\n")
    assert "which a stranger does not have" in report.problems[0]


def test_even_a_confirmed_cell_cannot_write_in_the_authors_workspace(author, workspace):
    log = workspace / "log.txt"
    cells = [f"!echo 1 >> {log}"] * bool(confine.version()) + [f"print(1, file=open({str(log)!r}, 'a'), flush=True)"]
    assert statuses(share(author.write(workspace, *cells), confirm=lambda _: True))[-1] == "failed"


@pytest.mark.parametrize("read", ["len(open({}, 'rb').read())", "pyarrow.OSFile({}).size()"])
def test_a_path_that_comes_from_a_file_does_not_get_past_verification(read, author, workspace, tmp_path):
    if "pyarrow" in read and not confine.version():
        pytest.skip("only Landlock sees what a C library opens")
    put(tmp_path, {"far.bin": "far"})
    source = f"import {'pyarrow' if 'pyarrow' in read else 'os'}\n" + read.format("open('where.txt').read()")
    report = share(author.write(workspace, source, files={"where.txt": str(tmp_path / "far.bin")}))
    assert (report.verified, statuses(report), report.cells[0].cause) == (
        False,
        ["failed"],
        "It reaches outside the bundle.",
    )


def test_a_connection_that_the_cell_does_not_show_waits_for_confirmation(author, workspace):
    visits = []

    class Page(BaseHTTPRequestHandler):
        def do_GET(self):
            visits.append(self.path)
            self.send_error(404)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Page) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        module = (
            "import http.client\ndef ask():\n"
            f"    link = http.client.HTTPConnection('127.0.0.1', {server.server_port})\n"
            "    link.request('GET', 'x')\n    return link.getresponse().status"
        )
        notebook = author.write(workspace, "import far\nfar.ask()", files={"far.py": module})
        asked = []
        report = share(notebook, confirm=lambda cell: asked.append((cell.reasons, len(visits))) or True)
        server.shutdown()
    assert asked == [(("connects to 127.0.0.1",), 1)]
    assert (report.verified, statuses(report)) == (False, ["identical"])
    assert "which Binder cannot reach" in report.problems[0]


def test_a_very_large_file_and_a_link_to_elsewhere_are_reported(author, workspace, tmp_path):
    with (workspace / "big.bin").open("wb") as file:
        file.truncate(101_000_000)
    put(tmp_path, {"far/a.txt": "a"})
    (workspace / "linked").symlink_to(tmp_path / "far")
    report = share(author.write(workspace, "open('linked/a.txt').read(), open('big.bin', 'rb').read(1)"))
    assert (report.verified, inputs(report)) == (False, [])
    assert report.problems[0].startswith("big.bin has 101 MB")
    assert report.problems[1].startswith(f"linked is a link to {tmp_path / 'far'}")


def test_a_new_environment_has_only_what_the_notebook_needs(author, workspace, bundle, stranger):
    cells = (
        "import pandas as pd\nframe = pd.read_parquet('data/a.parquet')\nsame = frame\nsame['y'] = frame.x**2",
        "frame.plot(x='x').figure.savefig('plot.png')\nframe.describe()",
    )
    notebook = author.write(workspace, *cells, files={"data/a.parquet": parquet(x=[1, 2]), "data/b.txt": "private"})
    report = share(notebook, environment="new")
    assert (report.verified, report.runs, statuses(report)) == (True, 1, ["identical"] * 2)
    assert report.environment.startswith("a new environment that uv built")
    assert (inputs(report), report.regenerated) == (["data/a.parquet"], ("plot.png",))
    pins = dict(line.split("==") for line in (bundle / "binder/requirements.txt").read_text().split())
    assert pins["pyarrow"] == pyarrow.__version__
    assert {"pandas", "numpy", "matplotlib"} <= pins.keys()
    assert not pins.keys() & {"pytest", "jupyterlab", "openai4s-jupyter"}
    dockerfile = repo2docker(bundle)
    assert 'install --no-cache-dir -r "binder/requirements.txt"' in dockerfile
    assert "environment.py-{}.{}".format(*sys.version_info) in dockerfile.replace("-2e", ".").replace("-2d", "-")
    execute_as_stranger(stranger, bundle)


def test_a_package_that_no_import_names_is_found_by_running(author, workspace, bundle):
    hidden = "__import__('sorted' + 'containers').SortedList([2, 1])"
    source = f"try:\n    print({hidden})\nexcept ImportError:\n    print('none')"
    report = share(author.write(workspace, source), environment="new")
    assert report.verified
    assert "sortedcontainers==" in (bundle / "binder/requirements.txt").read_text()
