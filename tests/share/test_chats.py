"""Notebooks that the agent worked on: the ledger's order, recorded calls, children and R."""

import asyncio
import json
import subprocess
import sys

from tests.agents import cell, finish, read_notebook, scripted_agent, use
from tests.cast import Cast
from tests.conftest import require_program
from tests.share.authors import (
    NAME,
    contents,
    execute_as_stranger,
    inputs,
    put,
    repo2docker,
    share,
    sources,
    statuses,
)


def delete_cell(path, source):
    notebook = read_notebook(path)
    notebook.cells = [each for each in notebook.cells if each.source != source]
    path.write_text(json.dumps(notebook))


async def test_a_deleted_cell_and_an_overwritten_input_come_back_from_the_ledger(workspace, bundle, stranger):
    put(workspace, {"in.txt": "1 2"})
    read = "rows = open('in.txt').read().split()"
    write = "print(*rows, 3, file=open('in.txt', 'w'), flush=True)\nprint(len(rows))"
    async with scripted_agent(workspace) as scripted:
        script = ("Reading it.\n" + cell(read), cell("print(rose)"), cell(write), finish("There are 2 rows."))
        await scripted.run(*script, prompt="How many rows?")
    delete_cell(scripted.path, read)
    report = await asyncio.to_thread(share, scripted.path)
    assert (report.verified, report.problems) == (True, ())
    assert sources(bundle) == ["# Question\n\n> How many rows?", read, write, "### Conclusion\n\nThere are 2 rows."]
    assert report.changes[0].startswith(f"Restored “{read}” from the ledger")
    assert (inputs(report), (bundle / "in.txt").read_text()) == (["in.txt"], "1 2")
    assert "Reading it." in (bundle / "README.md").read_text()
    assert not (bundle / ".openai4s").exists()
    execute_as_stranger(stranger, bundle)


async def test_a_file_that_a_terminal_wrote_while_a_cell_ran_is_an_input(workspace):
    def downloads(_):
        put(workspace, {"in.txt": "1 2"})
        return "Teal."

    async with scripted_agent(workspace) as scripted:
        await scripted.run(cell("print(host.llm('Hi'))"), downloads, cell("print(open('in.txt').read())"), finish())
    report = await asyncio.to_thread(share, scripted.path)
    assert (report.verified, inputs(report)) == (True, ["in.txt"])


async def test_calls_to_the_model_and_to_children_replay_with_no_agent(workspace, bundle, stranger):
    ask = "print(host.llm('Name a colour.'))"
    hand_over = "print(host.delegate('count', name='Counter')['output'])"
    use_files = "print(open('out/count.txt').read(), open('deep.txt').read(), open('given.txt').read())"
    use_files += "\nhost.save_artifact('deep.txt')"
    count = "import os\nos.mkdir('out')\nopen('out/count.txt', 'w').write('7')\nhost.submit_output(7)"
    cast = Cast(
        root=[use("delegate", request=["give"]), cell(ask), "Teal.", cell(hand_over), cell(use_files), finish()],
        give=[cell("open('given.txt', 'w').write('given')"), finish()],
        count=[use("delegate", request=["deep"]), cell(count)],
        deep=[cell("open('deep.txt', 'w').write('deep')"), finish()],
    )
    put(workspace, {f".openai4s/recorded/{'0' * 64}.json": '"of another notebook"'})
    async with scripted_agent(workspace, model={"respond": cast}) as scripted:
        await scripted.run()
    report = await asyncio.to_thread(share, scripted.path, transcript=False)
    assert (report.problems, statuses(report)) == ((), ["replayed", "replayed", "identical"])
    assert (inputs(report), report.regenerated) == (["given.txt"], ("deep.txt", "out/count.txt"))
    files = contents(bundle)
    # Each call is kept for its own cell and for an edited one, and the children wrote two files.
    assert sum(file.role == "recording" for file in report.files) == 6
    assert b"Transcript" not in files["README.md"]
    assert count in [each.source for each in read_notebook(bundle / "frames/2-counter.ipynb").cells]
    shown = execute_as_stranger(stranger, bundle).cells[-2].outputs
    assert "".join(shown[0].text) == "7 deep given\n"

    changed = "from recorded_host import host; print(host.llm('Name a colour.')); host.llm('Name a fruit.')"
    done = subprocess.run([sys.executable, "-SB", "-c", changed], cwd=bundle, capture_output=True, text=True)
    assert done.stdout == "Teal.\n"
    assert "No recording of llm() with these arguments" in done.stderr


async def test_r_cells_in_a_python_notebook_still_run(workspace, bundle, stranger):
    require_program("R")
    put(workspace, {"in.csv": "x\n1\n2\n", "other.csv": "private"})
    in_r = "library(jsonlite)\ntotal <- sum(read.csv('in.csv')$x)\nwriteLines(toJSON(total), 'total.json')\ntotal"
    async with scripted_agent(workspace) as scripted:
        await scripted.run(cell(in_r, "r"), cell("open('total.json').read()"), "It is 3.")
    report = await asyncio.to_thread(share, scripted.path)
    assert (report.problems, statuses(report), inputs(report)) == ((), ["identical"] * 2, ["in.csv"])
    assert read_notebook(bundle / NAME).metadata.kernelspec.name == "python3"
    assert sources(bundle)[-1] == "# Answer\n\nIt is 3."
    dockerfile = repo2docker(bundle)
    assert all(part in dockerfile for part in ("IRkernel", "install.R", "requirements.txt", "binder/environment.yml"))
    assert "python={}.{}\n".format(*sys.version_info) in (bundle / "binder/environment.yml").read_text()
    execute_as_stranger(stranger, bundle)
