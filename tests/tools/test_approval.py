import asyncio

import pytest

from openai4s_jupyter import UserError
from openai4s_jupyter.tools.screen import screen
from tests.agents import cell, code_of, finish, scripted_agent, use


class Person:
    def __init__(self, *answers):
        self.answers, self.questions = list(answers), []

    def __call__(self, question):
        self.questions.append(question)
        choice, *details = self.answers.pop(0)
        return question.answer(choice, **dict(details))


def offered(chat):
    return {tool["function"]["name"] for tool in chat.model.requests[0]["tools"]}


async def test_each_answer_does_what_it_says(tmp_path):
    person = Person(
        ["once"], ["deny", ("note", "Keep df.")], ["once", ("source", "b = 2")], ["auto_turn"], ["deny"], ["deny"]
    )
    async with scripted_agent(tmp_path, "df = 1", approve="ask", on_question=person) as chat:
        await chat.run(use("run_cells"), *map(cell, ("df = 2", "b = 1", "c = 1", "d = 1", "!echo hi")), finish())
        await chat.run(cell("e = 1"), finish())
    assert [question.source for question in person.questions] == [
        "df = 1",
        "df = 2",
        "b = 1",
        "c = 1",
        "!echo hi",
        "e = 1",
    ]
    assert person.questions[1].rebinds == ("df",)
    assert person.questions[4].reasons == ("runs a shell command",)
    assert code_of(chat.notebook) == ["df = 1", "b = 2", "c = 1", "d = 1"]
    assert "Keep df." in chat.observations[0]
    assert "changed it to:\nb = 2" in chat.observations[1]


async def test_an_answer_is_bound_to_what_was_shown(tmp_path):
    def forged(question):
        return question.answer("once").model_copy(update={"digest": "0" * 64})

    async with scripted_agent(tmp_path, approve="ask", on_question=forged) as chat:
        with pytest.raises(UserError, match="something other than what would run"):
            await chat.run(use("write_file", path="a.txt", content="a"))
    assert not (tmp_path / "a.txt").exists()


async def test_no_answer_is_never_a_yes(tmp_path):
    async def walk_away(_):
        chat.agent.stop()
        await asyncio.Future()

    async with scripted_agent(tmp_path, approve="ask", on_question=walk_away) as chat:
        assert (await chat.run(cell("open('ran', 'w')"))).stop_reason == "cancelled"
    assert chat.notebook.cells == []
    assert not (tmp_path / "ran").exists()


async def test_another_folder_asks_once_and_links_are_resolved(tmp_path):
    for folder in ("work", "data", "private"):
        (tmp_path / folder).mkdir()
    for name in ("data/a.csv", "data/b.csv", "private/c.csv"):
        (tmp_path / name).write_text(f"inside {name}")
    (tmp_path / "work/link.csv").symlink_to(tmp_path / "private/c.csv")
    person = Person(["once"])
    async with scripted_agent(tmp_path / "work", approve="ask", on_question=person) as chat:
        await chat.run(use("read_file", path="../data/a.csv"), use("list_dir", path="../data"), finish())
    async with scripted_agent(tmp_path / "work", approve="auto") as chat:
        await chat.run(use("read_file", path="../data/b.csv"), use("read_file", path="link.csv"), finish())
    assert chat.results[0] == "inside data/b.csv"
    assert "outside the workspace" in chat.results[1]


async def test_a_standing_rule_covers_its_path_and_a_denial_beats_it(tmp_path, jupyter_settings):
    (tmp_path / "a.txt").write_text("theirs")
    (tmp_path / "b.txt").write_text("theirs")
    writes = [use("write_file", path=name, content=name) for name in ("a.txt", "b.txt")]
    async with scripted_agent(tmp_path, approve="ask", on_question=Person(["always"])) as chat:
        await chat.run(use("write_file", path="a.txt", content="first"), finish())
    async with scripted_agent(tmp_path, approve="auto") as chat:
        await chat.run(*writes, finish())
    assert [(tmp_path / name).read_text() for name in ("a.txt", "b.txt")] == ["a.txt", "theirs"]
    jupyter_settings(rules=[{"effect": "deny", "path": str(tmp_path / "a.txt")}])
    async with scripted_agent(tmp_path, approve="all") as chat:
        await chat.run(writes[0], use("search_files", pattern="a.txt"), finish())
    assert "standing rule" in chat.results[0]
    assert chat.results[1] == "No match."


async def test_read_only_runs_and_changes_nothing(tmp_path):
    async with scripted_agent(tmp_path, "x = 1", approve="read-only") as chat:
        before = chat.path.read_bytes()
        await chat.run(cell("open('ran', 'w')"), use("write_file", path="a", content=""), use("run_cells"), finish())
    assert offered(chat) >= {"read_cells", "list_dir", "finalize_response"}
    assert not offered(chat) & {"edit_cell", "insert_cell", "delete_cell", "run_cells", "write_file", "edit_file"}
    assert [event.status for event in chat.of("call_ended")] == ["denied", "denied", "ok"]
    assert {path.name for path in tmp_path.iterdir()} == {".openai4s", "analysis.ipynb"}
    assert chat.path.read_bytes() == before
    async with scripted_agent(tmp_path, approve="read-only", on_question=pytest.fail) as chat:
        assert (await chat.run(cell("y = 2"))).stop_reason == "awaiting_user"
    assert chat.of("replied")[0].code == ("y = 2",)


async def test_a_host_call_passes_the_same_gate_as_a_tool(tmp_path):
    (tmp_path / "theirs.txt").write_text("theirs")
    async with scripted_agent(tmp_path, approve="auto") as chat:
        await chat.run(cell("print(host.read_file('theirs.txt'))\nhost.write_file('theirs' + '.txt', 'x')"), finish())
    assert "delete_cell" not in offered(chat)
    assert [(event.via, event.status) for event in chat.of("call_ended")][:2] == [("host", "ok"), ("host", "denied")]
    assert (tmp_path / "theirs.txt").read_text() == "theirs"


async def test_an_administrator_can_lock_the_posture(tmp_path, jupyter_settings):
    jupyter_settings(approve="ask", locked=["approve"])
    with pytest.raises(UserError, match="no posture wider than ask"):
        async with scripted_agent(tmp_path, approve="auto"):
            pass
    person = Person(["deny"])
    async with scripted_agent(tmp_path, approve="ask", on_question=person) as chat:
        await chat.run(cell("x = 1"), finish())
    assert person.questions[0].choices == ("once", "deny")


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("!ls", "shell"),
        ("files = !ls", "shell"),
        ("%%bash\nls", "shell"),
        ("from subprocess import run as r\nr(['ls'])", "shell"),
        ("%pip install x", "installs"),
        ("import shutil\nshutil.rmtree('out')", "deletes"),
        ("for p in paths:\n    p.unlink()", "deletes"),
        ("df.to_csv('data.csv', index=False)", "overwrites data.csv"),
        ("name = 'data.csv'\nopen(name, mode='w')", "overwrites data.csv"),
        ("Path('data.csv').write_text('')", "overwrites data.csv"),
        ("%%writefile data.csv\nx", "overwrites data.csv"),
        ("pd.read_csv('http://127.0.0.1:9/a.csv')", "network"),
        ("os.environ['MY_API_KEY']", "credentials"),
        ("open('../x.csv')", "outside"),
        ("open('/etc/hostname')", "outside"),
        ("%%R\nunlink('a')", "deletes"),
        ("\n%%R\nunlink('a')", "deletes"),
        ("%%time\n%%capture out\n%%R\nunlink('a')", "deletes"),
        ("%timeit -n 1 -r1 os.remove('a')", "deletes"),
    ],
)
def test_the_screen_names_why_auto_asks(tmp_path, source, reason):
    (tmp_path / "data.csv").touch()
    assert reason in " ".join(screen(source, "python", tmp_path, lambda path: False))


@pytest.mark.parametrize(
    "source",
    [
        "%matplotlib inline\ndf = pd.read_csv('data.csv')\ndf.to_csv('new.csv')",
        "%timeit -o df.sum()\n%prun -s cumulative df.sum()",
        "names.remove('a')\ndf = df.rename(columns={}).replace(1, 2)",
        "plt.ylabel('/day')\nprint('rm -rf is bad')  # os.system",
        "ok = (a\n  != b)\nopen('data.csv').read()",
    ],
)
def test_the_screen_passes_ordinary_analysis(tmp_path, source):
    (tmp_path / "data.csv").touch()
    assert screen(source, "python", tmp_path, lambda path: False) == ()
