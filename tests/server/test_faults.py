import shutil
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import nbformat
import psutil
import pytest
from jupyter_server.services.contents.filemanager import AsyncFileContentsManager

from openai4s_jupyter import UserError, run_task
from openai4s_jupyter.engine.cells import Cell
from openai4s_jupyter.engine.changes import CellInserted
from openai4s_jupyter.server import routes
from openai4s_jupyter.server.lease import LeasedDocument
from openai4s_jupyter.server.saving import save_atomically
from tests.agents import cell, code_of, finish, use, write_notebook
from tests.cast import journal_of
from tests.remote import Remote
from tests.scripted import Hold
from tests.server.test_access import example


@contextmanager
def no_room(server):
    process = psutil.Process(server.pid)
    limits = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_FSIZE, limits)


def at_rest(remote, model):
    """After one turn. A revision, even of no turn, waits for the last of its saving."""
    model.add(use("insert_cell", source="y = 2"), "Added.")
    remote.turn()
    remote.server.api("POST", f"chats/{remote.chat}/turns/9/tidy", remote.path)
    return remote


@pytest.mark.skipif(sys.platform != "linux", reason="it limits the files of another process")
def test_a_full_disk_refuses_a_prompt_whole_and_loses_no_reply(server, model, notebook):
    remote = at_rest(notebook("x = 1"), model)
    with no_room(server):
        refused = server.api("POST", "prompts", remote.path, {"id": "same", "text": "Next.", "chat": remote.chat})
    assert "The disk may be full" in refused.json()["message"]
    model.add(hold := Hold("It came", rest=" through."))
    remote.prompt("Next.", id="same")
    model.wait_for_requests(3)
    with no_room(server):
        hold.release.set()
        assert "Free some space" in remote.message("problem")["message"]
    remote.wait("turn_ended")
    assert remote.of("replied")[-1]["prose"] == "It came through."
    assert [turn["prompt"] for turn in remote.of("turn_started")] == ["Go on.", "Next."]


def test_chats_are_kept_again_after_the_state_folder_is_deleted(server, model, notebook):
    remote = at_rest(notebook("x = 1"), model)
    shutil.rmtree(state := (server.root / remote.path).with_name(".openai4s"))
    assert server.api("GET", "notebook", remote.path).json()["chats"] == []
    remote.close()
    remote = Remote(server, remote.path)
    at_rest(remote, model).close()
    assert (state / "ledger.sqlite").is_file()
    assert code_of(remote.notebook) == ["x = 1", "y = 2", "y = 2"]


def test_a_notebook_broken_in_mid_turn_is_left_alone_and_gets_its_cells_once_repaired(server, model, notebook):
    remote = notebook("x = 1")
    file = server.root / remote.path
    model.add(cell("open('analysis.ipynb', 'w').write('<<<<<<< HEAD')"), finish())
    remote.prompt()
    assert "The ledger keeps the agent's changes" in remote.message("problem")["message"]
    assert server.api("GET", "notebook", remote.path).json()["chats"][0]["ending"] == "completed"
    assert file.read_text() == "<<<<<<< HEAD"
    write_notebook(file, "x = 3")
    server.api("GET", "notebook", remote.path)
    assert [source[:5] for source in code_of(remote.notebook)] == ["x = 3", "open("]


@pytest.mark.parametrize("moment", ["mark_trusted_cells", "check_and_sign"])
async def test_a_save_that_comes_while_the_server_reads_or_writes_is_kept(tmp_path, moment):
    def overtake(*_):
        if typed:
            write_notebook(file, typed.pop())

    file, typed = tmp_path / "a.ipynb", ["x = 1 # typed"]
    write_notebook(file, "x = 1")
    async with journal_of(file) as journal:
        await journal.register()
        contents = AsyncFileContentsManager(root_dir=str(tmp_path))
        contents.mark_trusted_cells = contents.check_and_sign = lambda *_: None
        setattr(contents, moment, overtake)
        save_atomically(contents, lambda _: True)
        document = LeasedDocument(journal, SimpleNamespace(contents_manager=contents), file.name)
        journal.append(CellInserted(cell=Cell(id="new", cell_type="code", source="y = 2")))
        await journal.commit()
        await document.close()
    assert code_of(nbformat.read(file, 4)) == ["x = 1 # typed", "y = 2"]


async def test_a_notebook_that_a_hook_changes_before_every_save_is_given_up_on(tmp_path):
    def hook(**_):
        file.write_text(file.read_text() + " ")

    write_notebook(file := tmp_path / "a.ipynb", "x = 1")
    async with journal_of(file) as journal:
        await journal.register()
        contents = AsyncFileContentsManager(root_dir=str(tmp_path))
        contents.mark_trusted_cells = contents.check_and_sign = lambda *_: None
        contents.register_pre_save_hook(hook)
        save_atomically(contents, lambda _: True)
        document = LeasedDocument(journal, SimpleNamespace(contents_manager=contents), file.name)
        journal.append(CellInserted(cell=Cell(id="new", cell_type="code", source="y = 2")))
        await journal.commit()
        with pytest.raises(UserError, match=r"keeps changing it\. The ledger keeps"):
            await document.close()
        assert len(await document.unsaved()) == 1


def test_another_process_is_refused_while_the_server_is_in_a_turn(server, model, notebook):
    remote = notebook("x = 1")
    model.add(hold := Hold("One"))
    remote.prompt()
    model.wait_for_requests(1)
    with pytest.raises(UserError, match="Another process is running a turn"):
        run_task(server.root / remote.path, "Two", model="openai-compatible:x", base_url=model.url, approve="all")
    hold.release.set()
    assert remote.ending()["stop_reason"] == "awaiting_user"


def test_no_route_takes_a_path_outside_the_root(server):
    write_notebook(server.root.with_name("outside.ipynb"), "secret = 1")
    inside, checked = server.new_notebook(), 0
    for pattern, handler in routes.ROUTES:
        for method in {"get", "post", "put", "patch", "delete"} & vars(handler).keys():
            route = example(pattern)
            if "Missing argument path" not in server.api(method, route, body={}).text:
                continue
            checked += 1
            assert "in Jupyter's folder" in server.api(method, route, "../outside.ipynb", {}).text, route
            assert server.api(method, route, f"{inside}/x.ipynb", {}).is_client_error, route
    assert checked > 30
