import json
import subprocess
import sys
from contextlib import suppress

import nbformat
import pytest

from openai4s_jupyter.llm.profiles import Entry, Profiles, profile_from
from tests.agents import cell, code_of, finish, read_notebook, scripted_agent, use, write_notebook
from tests.scripted import Say, call


def meanwhile(path, change, reply):
    """The user changes the notebook while the model thinks."""

    def respond(_):
        notebook = read_notebook(path)
        change(notebook.cells)
        nbformat.write(notebook, path)
        return reply

    return respond


async def test_a_new_cell_follows_the_one_named_wherever_that_is_by_now(tmp_path):
    async with scripted_agent(tmp_path, "a", "b") as chat:
        top = nbformat.v4.new_code_cell("top")
        insert = meanwhile(chat.path, lambda cells: cells.insert(0, top), use("insert_cell", source="new", after="c1"))
        await chat.run(use("read_cells"), insert, use("insert_cell", source="lost", after="c9"), finish())
    assert code_of(chat.notebook) == ["top", "a", "new", "b"]
    assert "no cell 'c9'" in chat.results[2]
    assert "c2: b" in chat.results[2]


async def test_an_edit_of_a_changed_or_deleted_cell_is_refused(tmp_path):
    async with scripted_agent(tmp_path, "a = 1", "b = 1") as chat:
        await chat.run(
            meanwhile(
                chat.path, lambda cells: cells[0].update(source="a = 5"), use("edit_cell", cell_id="c1", source="")
            ),
            meanwhile(chat.path, lambda cells: cells.pop(), use("edit_cell", cell_id="c2", source="b = 2")),
            use("read_cells", cell_ids=["c1"]),
            use("edit_cell", cell_id="c1", old="a", source="c"),
            finish(),
        )
    assert "changed since you read it" in chat.results[0]
    assert "may have been deleted" in chat.results[1]
    assert code_of(chat.notebook) == ["c = 5"]


@pytest.mark.parametrize("minor", [0, 5])
async def test_every_editing_tool_leaves_a_valid_file_and_other_cells_as_they_were(tmp_path, minor):
    cells = [
        {"cell_type": "markdown", "source": ["# Ünï\n", "text"], "metadata": {"mine": [1]}},
        *({"cell_type": "code", "source": [s], "metadata": {}, "outputs": [], "execution_count": None} for s in "1223"),
    ]
    cells = [cell | {"id": f"c{number}"} if minor else cell for number, cell in enumerate(cells)]
    notebook = {"nbformat": 4, "nbformat_minor": minor, "metadata": {"lab": "x"}, "cells": cells}
    (tmp_path / "analysis.ipynb").write_text(json.dumps(notebook), encoding="utf-8-sig")

    def change(_):
        ids = [line.split()[0] for line in chat.model.last_text.partition("by id:")[2].splitlines()[1:6]]
        edit, insert = call("edit_cell", cell_id=ids[1], source="9"), call("insert_cell", source="0", after="")
        return Say(calls=[edit, insert, call("delete_cell", cell_id=ids[3]), call("run_cells", cell_ids=[ids[1]])])

    async with scripted_agent(tmp_path) as chat:
        await chat.run(change, finish())
    assert code_of(chat.notebook) == ["0", "9", "2", "3"]
    saved = json.loads(chat.path.read_text(encoding="utf-8"))
    assert saved["metadata"]["lab"] == "x"
    assert saved["cells"][2]["outputs"][0]["data"]["text/plain"] == ["9"]
    for before, after in ((0, 1), (2, 3), (4, 4)):
        assert saved["cells"][after] == {"id": saved["cells"][after]["id"]} | cells[before]


async def test_a_notebook_is_fixed_where_the_fault_starts(tmp_path):
    async with scripted_agent(tmp_path, "rate = '2'", "total = rate / 4", "print(total)") as chat:
        fix = use("edit_cell", cell_id="c1", source="rate = 2")
        await chat.run(use("run_cells"), fix, use("run_cells"), finish(), prompt="Fix this notebook")
    assert "TypeError" in chat.results[0]
    assert "1 cells after it did not run" in chat.results[0]
    assert [cell.metadata for cell in chat.notebook.cells] == [{}] * 3
    assert chat.notebook.cells[2].outputs[0].text == "0.5\n"


async def test_a_file_of_17000_characters_reaches_the_model_as_text_and_a_longer_one_in_pages(tmp_path):
    text = "".join(f"line {number:5}: abcd\n" for number in range(1000))
    (tmp_path / "notes.txt").write_text(text, encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "long.txt").write_text(text * 3)
    async with scripted_agent(tmp_path) as chat:
        await chat.run(use("read_file", path="notes.txt"), use("read_file", path="long.txt"), finish())
    assert (len(text), chat.results[0]) == (17_000, text)
    assert "start_line=" in chat.results[1]


async def test_file_tools_write_edit_and_search_but_never_touch_notebooks_or_the_ledger(tmp_path):
    write_notebook(tmp_path / "other.ipynb", "x")
    (tmp_path / "old.txt").write_bytes(b"one\r\ntwo\r\n")
    (tmp_path / "state").symlink_to(".openai4s")
    calls = [
        call("write_file", path="src/a.py", content="Needle = 1\n"),
        call("edit_file", path="old.txt", old="one\ntwo", new="1\n2"),
        call("search_files", pattern="needle"),
        call("write_file", path="other.ipynb", content="{}"),
        call("write_file", path="state/x", content=""),
        call("edit_file", path="old.txt", old="\n", new=""),
    ]
    async with scripted_agent(tmp_path) as chat:
        await chat.run(Say(calls=calls), finish())
    assert (tmp_path / "old.txt").read_bytes() == b"1\r\n2\r\n"
    assert chat.results[2] == "src/a.py:1: Needle = 1"
    assert "edit_cell" in chat.results[3]
    assert "under .openai4s/" in chat.results[4]
    assert "occurs 2 times" in chat.results[5]


async def test_text_that_is_not_unicode_stops_neither_the_turn_nor_the_ledger(tmp_path):
    cut = nbformat.v4.new_code_cell("x", id="c1", outputs=[nbformat.v4.new_output("stream", text="half \ud83d")])
    (tmp_path / "analysis.ipynb").write_text(json.dumps(nbformat.v4.new_notebook(cells=[cut])))
    with suppress(OSError):  # some file systems take only Unicode names
        (tmp_path / "caf\udce9.csv").write_text("x")
    async with scripted_agent(tmp_path) as chat:
        script = use("list_dir"), use("read_cells"), use("insert_cell", source="y"), finish()
        result = await chat.run(*script, prompt="Read caf\udce9.csv")
    assert (result.stop_reason, {event.status for event in chat.of("call_ended")}) == ("completed", {"ok"})
    assert "half ?" in chat.results[1]
    assert [chat.notebook.cells[0].outputs[0].text, chat.notebook.cells[1].source] == ["half \ud83d", "y"]


async def test_a_folder_is_listed_while_another_program_makes_and_removes_files(tmp_path):
    churn = (
        "import os\n"
        "while True:\n"
        "    for act in (lambda name: open(name, 'w').close(), os.unlink):\n"
        "        for number in range(20): act(f'{number}.tmp')"
    )
    with subprocess.Popen([sys.executable, "-c", churn], cwd=tmp_path) as other:
        try:
            async with scripted_agent(tmp_path) as chat:
                await chat.run(cell("for _ in range(100): host.list_dir()"), finish())
        finally:
            other.kill()
    assert [event.status for event in chat.of("cell_ended")] == ["ok"]


async def test_a_continued_chat_does_not_overwrite_what_the_user_changed_meanwhile(tmp_path):
    long = "step()\n" * 60
    async with scripted_agent(tmp_path, long) as chat:
        await chat.run(use("read_cells", cell_ids=["c1"]), use("insert_cell", source=long), finish())
    notebook = chat.notebook
    notebook.cells[0].source += "precious()"
    nbformat.write(notebook, chat.path)
    async with scripted_agent(tmp_path, resume=True) as chat:
        await chat.run(*(use("edit_cell", cell_id=each.id, source="new") for each in notebook.cells), finish())
    assert code_of(chat.notebook) == [long + "precious()", "new"]


async def test_declared_secrets_and_a_key_saved_a_moment_ago_are_redacted(tmp_path, jupyter_settings, monkeypatch):
    monkeypatch.setenv("LAB_LOGIN", "open sesame")
    jupyter_settings(secrets=["LAB_LOGIN", "UNSET"])
    (tmp_path / "notes.txt").write_text("Say open sesame.")
    async with scripted_agent(tmp_path) as chat:
        Profiles().save(Entry(profile=profile_from("vllm:m"), key="just-saved-key"))
        await chat.run(use("read_file", path="notes.txt"), finish(), prompt="Is just-saved-key right?")
    assert chat.results[0] == "Say [redacted:LAB_LOGIN]."
    assert "just-saved-key" not in repr(chat.events) + chat.sent


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_table_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "a.csv").write_text("größe\n1\n", encoding=encoding, newline="\r\n")
    async with scripted_agent(tmp_path) as chat:
        await chat.run(use("read_file", path="a.csv"), finish(), prompt="See a.csv")
    assert "begins:\ngröße\n1\n" in chat.of("briefed")[0].text
    assert chat.results[0] == "größe\n1\n"
