"""What is recorded of the files that cells and tools read and write."""

import sys

import pytest

from openai4s_jupyter.artifacts.catalogue import Catalogue
from openai4s_jupyter.artifacts.sitting import MOST_RECORDED
from openai4s_jupyter.artifacts.store import LARGEST_COPY, LARGEST_HASHED
from tests.agents import cell, finish, scripted_agent, use
from tests.artifacts.support import blob, contents, put, reads, run_cells, sha, undo, writes

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells which files other programs read")
C_OPEN = "import ctypes\nlibc = ctypes.CDLL(None)\nlibc.fopen.restype = ctypes.c_void_p\n"


async def test_files_from_python_subprocesses_and_tools_become_versions_and_housekeeping_does_not(tmp_path):
    put(tmp_path, helper_py="VALUE = 1", env__pyvenv_cfg="")
    async with scripted_agent(tmp_path) as chat:
        await run_cells(
            chat,
            "from pathlib import Path\nPath('a.txt').write_text('one')",
            "Path('a.txt').write_text('two')\n!mkdir -p deep/er && echo shell > deep/er/b.txt",
            "import helper\nPath('gone.txt').touch()\nPath('gone.txt').unlink()\n"
            "for folder in ('.git', '.ipynb_checkpoints', 'env', '__pycache__'):\n"
            "    Path(folder).mkdir(exist_ok=True)\n    Path(folder, 'x.txt').write_text('x')",
            "1 + 1",
        )
        await chat.run(use("write_file", path="c.txt", content="tool"), finish(artifacts=["c.txt", "a.txt", "deep"]))
    first, second, third, tool = chat.of("files_touched")
    started = chat.of("cell_started")[0]
    assert (first.by, first.step, first.cell_id, first.generation) == ("cell", 1, started.cell_id, 1)
    assert [(write.path, write.created, blob(tmp_path, write.after)) for write in first.writes + second.writes] == [
        ("a.txt", True, "one"),
        ("a.txt", False, "two"),
        ("deep/er/b.txt", True, "shell\n"),
    ]
    assert second.writes[0].before.sha256 == sha("one")
    assert (third.writes, reads(third)) == ((), {"helper.py": sha("VALUE = 1")})
    assert (tool.by, [blob(tmp_path, write.after) for write in tool.writes]) == ("tool", ["tool"])
    assert chat.of("turn_ended")[-1].stop_reason == "completed"


@on_linux
async def test_inputs_are_kept_as_first_read_whoever_opens_them(tmp_path):
    workspace = tmp_path / "work"
    put(workspace, in1_txt="python", in2_txt="c", in3_txt="shell", unread_txt="no")
    put(tmp_path, far_txt="outside")
    async with scripted_agent(workspace) as chat:
        await run_cells(
            chat,
            C_OPEN + "text = open(f'in{1}.txt').read()\nwith open(f'in{1}.txt', 'w') as file: file.write('changed')\n"
            "libc.fgetc(ctypes.c_void_p(libc.fopen(f'in{2}.txt'.encode(), b'r')))\n!cat in[3].txt > made.txt\n"
            "open('made.txt').read(), open('../far.txt').read(), 'unread.txt'\nopen('../out.txt', 'w').close()",
            "libc.fclose(ctypes.c_void_p(libc.fopen(b'made' + b'.bin', b'w')))",
        )
    first, second = chat.of("files_touched")
    assert reads(first) == {"in1.txt": sha("python"), "in2.txt": sha("c"), "in3.txt": sha("shell")}
    assert {blob(workspace, read.content) for read in first.reads} == {"python", "c", "shell"}
    assert (first.outside_reads, first.outside_writes) == (("../far.txt",), ("../out.txt",))
    assert [write.path for write in second.writes] == ["made.bin"]


@on_linux
async def test_undo_restores_what_was_overwritten_moved_or_deleted_and_deletes_no_version(tmp_path):
    put(tmp_path, **{f"f{n}_txt": f"old {n}" for n in range(1, 8)}, tree__sub__leaf_txt="leaf", box__in_txt="in")
    before = contents(tmp_path)
    async with scripted_agent(tmp_path) as chat:
        await run_cells(
            chat,
            "import os, shutil\nname = lambda n: f'f{n}.txt'\nwith open(name(1), 'w') as file: file.write('new')\n"
            "os.remove(name(2))\nos.replace(name(3), name(4))\nshutil.rmtree('tree')\nos.rename('box', 'crate')",
            "shutil.copy(name(1), name(5))\n!echo named > f6.txt\nwith open(name(1), 'a') as file: file.write('er')\n"
            "for new in ('made.txt', 'edited.txt'):\n    with open(new, 'w') as file: file.write('mine')",
            "os.system(f'echo unwarned > tmp && mv tmp {name(7)}')",
        )
        (tmp_path / "edited.txt").write_text("the user's")
        revised = await undo(chat, 1)
    assert contents(tmp_path) == before | {"edited.txt": "the user's", "f7.txt": "unwarned\n"}
    assert "Kept edited.txt as it is. It has changed since." in revised.left
    assert any("f7.txt" in line and "without warning" in line for line in revised.left)
    assert blob(tmp_path, writes(chat)["f1.txt"].before) == "newer"
    assert blob(tmp_path, writes(chat)["made.txt"].before) == "mine"


async def test_undo_leaves_what_another_program_wrote_during_the_turn(tmp_path):
    put(tmp_path, input_txt="old", known_txt="old")
    theirs = {"input.txt": "edited", "known.txt": "edited", "new.txt": "typed"}

    def terminal(event):
        if event.type == "outputs_streamed" and not (tmp_path / ".go").exists():
            put(tmp_path, **theirs, **{".go": ""})

    def between_cells(_):
        put(tmp_path, log_txt="agent, user, ")
        return cell("with open('log.txt', 'a') as file: file.write('agent')")

    work = (
        "import os, time\nfor name in ('own.txt', 'log.txt'):\n    with open(name, 'w') as file: file.write('agent')\n"
        "print(open('input.txt').read(), flush=True)\nwhile not os.path.exists('.go'): time.sleep(0.01)"
    )
    async with scripted_agent(tmp_path) as chat:
        chat.on_event = terminal
        await chat.run(cell("open('known.txt').read();"), cell(work), between_cells, finish())
        revised = await undo(chat, 1)
    assert contents(tmp_path) == theirs | {"log.txt": "agent, user, agent"}
    assert "Kept new.txt as it is. Another program, such as a terminal, may have written it." in revised.left


async def test_undo_covers_a_name_with_a_wide_space_and_a_file_that_threads_write_at_once(tmp_path):
    (file := tmp_path / "実験\u30001.txt").write_text(old := "old" * 2_000_000)
    async with scripted_agent(tmp_path) as chat:
        await run_cells(
            chat,
            "from concurrent.futures import ThreadPoolExecutor\nfrom pathlib import Path\n"
            "list(ThreadPoolExecutor(4).map(Path(f'実験\\u3000{1}.txt').write_text, 'abcd'))",
        )
        await undo(chat, 1)
    assert sha(file.read_text()) == sha(old)


async def test_no_known_secret_enters_a_blob(tmp_path):
    secret = "sk-0123456789abcdefghij"
    put(tmp_path, config_txt=secret, _env="LATER_KEY=not-yet-known-0123")
    async with scripted_agent(tmp_path) as chat:
        await run_cells(
            chat,
            "import os\nkey = os.environ['SERVICE_API_KEY'] = open('config.txt').read()\nopen('.env').read()",
            "with open('long.txt', 'w') as file: file.write('x' * ((1 << 20) - 5) + key)\n"
            "with open('wide.txt', 'w', encoding='utf-16') as file: file.write(key)",
        )
        revised = await undo(chat, 1)
    first, second = chat.of("files_touched")
    assert {content.kept for content in (*(r.content for r in first.reads), *(w.after for w in second.writes))} == {
        "secret"
    }
    assert (len(first.reads), len(second.writes), list((tmp_path / ".openai4s" / "blobs").iterdir())) == (2, 2, [])
    assert (tmp_path / "long.txt").exists()
    assert any("held a secret" in line for line in revised.left)


async def test_very_large_files_are_hashed_and_very_many_are_counted(tmp_path):
    async with scripted_agent(tmp_path) as chat:
        await run_cells(
            chat,
            f"for name, size in (('large', {LARGEST_COPY + 1}), ('huge', {LARGEST_HASHED + 1})):\n"
            "    with open(name, 'w') as file: file.truncate(size)",
            f"!mkdir many && cd many && seq {MOST_RECORDED + 5} | xargs touch",
        )
    large, huge = writes(chat)["large"].after, writes(chat)["huge"].after
    assert (large.kept, large.sha256, huge.sha256) == ("too_large", sha(bytes(LARGEST_COPY + 1)), None)
    assert [path.name for path in (tmp_path / ".openai4s" / "blobs").iterdir()] == [sha("")]
    assert (len(chat.of("files_touched")[1].writes), chat.of("files_touched")[1].omitted) == (MOST_RECORDED, 5)


async def test_auto_overwrites_only_what_the_agent_created_and_a_claim_needs_a_write(tmp_path):
    put(tmp_path, theirs_txt="the user's")
    write = "with open({!r}, 'w') as file: file.write('agent')".format
    async with scripted_agent(tmp_path, approve="auto") as chat:
        await run_cells(chat, write("own.txt"), write("own.txt"))
        await chat.run(
            cell("1"), cell(write("theirs.txt")), finish(artifacts=["theirs.txt"]), finish(artifacts=["own.txt"])
        )
        assert "overwrites theirs.txt" in chat.observations[-1]
        assert "'theirs.txt' was not written in this chat" in chat.results[-2]
    async with scripted_agent(tmp_path, approve="auto", resume=True) as chat:
        await run_cells(chat, write("own.txt"))
        (tmp_path / "own.txt").write_text("edited by hand")
        await chat.run(cell(write("own.txt")), finish())
    assert contents(tmp_path) == {"own.txt": "edited by hand", "theirs.txt": "the user's"}


@on_linux
async def test_the_users_own_cells_are_recorded_and_give_the_agent_no_credit(tmp_path):
    put(tmp_path, data_txt="input")
    async with scripted_agent(tmp_path) as chat:
        await run_cells(chat, "1")
        user = chat.agent._bench.link.manager.client()
        user.session = user.session.clone()
        user.session.session = "the-user"
        user.start_channels()
        await user.execute("open('result.txt', 'w').write(open('data.txt').read())", reply=True)
        user.stop_channels()
        await chat.run(cell("2"), finish(artifacts=["result.txt"]), finish())
        records = await chat.agent._bench.journal.records(chat="", types=("cell_ended", "files_touched"))
    _, touched = (record.event for record in records)
    assert (touched.by, reads(touched)) == ("user", {"data.txt": sha("input")})
    assert [(write.path, write.after.sha256) for write in touched.writes] == [("result.txt", sha("input"))]
    assert "was not written in this chat" in chat.results[-2]


@on_linux
async def test_another_programs_file_is_not_the_cells_and_one_that_may_be_says_so(tmp_path):
    def terminal(event):
        if event.type == "outputs_streamed" and not (tmp_path / ".go").exists():
            log.write(b"epoch 1")
            put(tmp_path, typed_txt="typed", _go="")

    work = (
        "libc.fopen(b'held' + b'.bin', b'w')\nopen('own.txt', 'w').close()\nprint(flush=True)\n"
        "import os, time\nwhile not os.path.exists('.go'): time.sleep(0.01)"
    )
    with (tmp_path / "train.log").open("wb", 0) as log:
        async with scripted_agent(tmp_path, approve="auto") as chat:
            chat.on_event = terminal
            overwrite = cell("open('typed.txt', 'w').close()")
            await chat.run(cell(C_OPEN + work), overwrite, finish(artifacts=["train.log"]), finish())
            latest = (await Catalogue.of(chat.agent._bench.journal)).latest()
    inferred = {version.path: version.producer.inferred for version in latest}
    assert inferred == {"own.txt": False, "held.bin": True, "typed.txt": True, ".go": True}
    assert "'train.log' was not written in this chat" in chat.results[0]
    assert (tmp_path / "typed.txt").read_text() == "typed"


async def test_a_file_is_kept_for_undo_while_another_client_holds_the_control_thread(tmp_path):
    put(tmp_path, data1_txt="old")
    hold = (
        "import threading\nheld, written = threading.Event(), threading.Event()\n"
        "get_ipython().kernel.control_handlers['usage_request'] = lambda *_: (held.set(), written.wait())"
    )
    write = "print(flush=True)\nheld.wait()\nwith open(f'data{1}.txt', 'w') as file: file.write('new')\nwritten.set()"

    def other_client(event):
        if event.type == "outputs_streamed":
            user.control_channel.send(user.session.msg("usage_request"))

    async with scripted_agent(tmp_path) as chat:
        await run_cells(chat, hold)
        user, chat.on_event = chat.agent._bench.link.manager.client(), other_client
        await run_cells(chat, write)
        user.stop_channels()
        assert [
            blob(tmp_path, each) for each in (writes(chat)["data1.txt"].before, writes(chat)["data1.txt"].after)
        ] == ["old", "new"]
        await undo(chat, 2)
    assert (contents(tmp_path), list(tmp_path.glob(".~*"))) == ({"data1.txt": "old"}, [])
