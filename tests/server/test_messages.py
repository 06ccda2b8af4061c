"""Steering, mentions and images, and what the user does with whole chats."""

import base64
import json
import sqlite3
from contextlib import closing

import pytest

from tests.agents import cell, code_of, finish, use
from tests.live_server import LiveServer
from tests.remote import Remote
from tests.scripted import Hold, ScriptedModel

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
IMAGE = {"media_type": "image/png", "data": PNG}


def times_sent(model, text):
    return json.dumps(model.requests[-1]["messages"]).count(text)


def chats_of(remote):
    return remote.server.api("GET", "notebook", remote.path).json()["chats"]


def other_chat(remote):
    return Remote(remote.server, remote.path)


def refusal(remote, **fields):
    body = {"id": "refused", "text": "Look.", "chat": remote.chat} | fields
    response = remote.server.api("POST", "prompts", remote.path, body)
    return response.status_code, response.json()["message"]


def test_steering_joins_the_running_turn_and_a_queued_prompt_waits_for_its_end(notebook, model, server):
    chat = notebook()
    (server.root / chat.path).with_name("notes.md").write_text("Doses are in mg.")
    model.add(hold := Hold("Nearly done."), "Changed.", "Afterwards.")
    chat.prompt("Start")
    model.wait_for_requests(1)
    chat.prompt("Later")
    steering = chat.prompt("Mind @notes.md", steers=True, images=[IMAGE])
    assert server.api("DELETE", f"chats/{chat.chat}/prompts/{steering}", chat.path).status_code == 409
    hold.release.set()
    chat.ending(), chat.ending()
    chat.prompt("Mind @notes.md", steers=True, id=steering)
    assert not chats_of(chat)[0]["running"]
    assert [event["prompt"] for event in chat.of("turn_started")] == ["Start", "Later"]
    second = json.dumps(model.requests[1]["messages"])
    assert [text in second for text in ("Mind @notes.md", "Doses are in mg.", PNG, "Later")] == [True] * 3 + [False]
    assert times_sent(model, "Mind @notes.md") == 1


def test_steering_that_stop_cuts_off_is_held_with_its_image_and_sent_only_when_asked(notebook, model):
    chat = notebook()
    model.add(Hold(), "Another.", "Got it.", "Idle.")
    chat.prompt("Start")
    model.wait_for_requests(1)
    held = chat.prompt("Use metres", steers=True, images=[IMAGE])
    chat.api("POST", "stop")
    chat.ending()
    chat.turn("Something else")
    assert times_sent(model, "Use metres") == times_sent(model, PNG) == 0
    chat.turn("Use metres", id=held)
    assert times_sent(model, "Use metres") == times_sent(model, PNG) == 1
    chat.turn("No turn is running", steers=True)
    assert chat.of("turn_started")[-1]["prompt"] == "No turn is running"


def test_steering_that_comes_after_the_last_step_becomes_the_next_turn(notebook, model):
    def respond(body):
        text = json.dumps(body["messages"])
        if "Lead the way" not in text:
            return child
        return "Started." if "Too late" not in text else "Read."

    chat, child = notebook(), Hold()
    model.add(use("delegate", request="Count.", wait=False), *[respond] * 3)
    chat.prompt("Lead the way")
    while "Waiting for the children" not in json.dumps(chat.receive()):
        pass
    chat.prompt("Too late", steers=True)
    chat.api("POST", f"children/{chat.of('delegated')[0]['child']}/stop")
    while chat.wait("replied")["prose"] != "Read.":
        pass
    assert chat.of("turn_started")[-1]["prompt"] == "Too late"
    assert times_sent(model, "Too late") == 1


def test_mentions_bring_cells_variables_and_files_but_no_secret_and_nothing_from_outside(notebook, model, server):
    chat = notebook("# " + "long " * 60 + "\nlast_line = 1")
    folder = (server.root / chat.path).parent
    (folder / "my notes.md").write_bytes("\ufeffÜber\r\nzwei\r\n".encode("utf-16-le"))
    (folder / "model.bin").write_bytes(b"binary\0")
    (folder / ".env").write_text("hidden-one")
    (folder.parent / "outside.md").write_text("hidden-two")
    model.add(cell("doses = [1.5, 2.5]\nprint('print' + 'ed')"), "Done.", "Seen.", "Seen.")
    chat.turn()
    mine, theirs = (each.id[:8] for each in chat.notebook.cells)
    names = f'@cell:{mine}, @cell:{theirs} @cell:gone @doses. @"my notes.md" @model.bin @.env @../outside.md'
    chat.turn(f"{names} me@doses.org @property")
    told = chat.of("briefed")[-1]["text"]
    for text in (
        "last_line = 1",
        "printed",
        "gone is no longer",
        "1.5, 2.5",
        ":\nÜber\nzwei",
        '"model.bin" has 7 bytes.',
    ):
        assert text in told
    assert "hidden-" not in told

    server.api("PUT", "preferences", body={"send_data": False})
    chat.turn(names)
    server.api("PUT", "preferences", body={"send_data": True})
    told = chat.of("briefed")[-1]["text"]
    assert [text in told for text in ("last_line = 1", "printed", "starts 1.5", "Über")] == [True] + [False] * 3


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ([IMAGE] * 5, "at most 4"),
        ([IMAGE | {"media_type": "image/svg+xml"}], "not a PNG"),
        ([IMAGE, IMAGE | {"data": "ü"}], "Image 2 is not in base64"),
        ([IMAGE | {"media_type": "image/jpeg"}], "not the image/jpeg"),
        ([IMAGE | {"data": base64.b64encode(bytes(3_500_001)).decode()}], "larger than 3.5 MB"),
    ],
)
def test_a_bad_image_is_refused_before_anything_is_recorded(notebook, images, message):
    chat = notebook()
    status, told = refusal(chat, images=images)
    assert (status, message in told, chats_of(chat)) == (400, True, [])


def test_a_model_without_vision_and_its_user_are_told_of_the_image(tmp_path):
    with ScriptedModel("Which image?", vision=False) as blind, LiveServer(tmp_path, model=blind) as server:
        chat = Remote(server, server.new_notebook())
        chat.turn("Look.", images=[IMAGE])
        chat.close()
    assert "cannot see images" in chat.of("noted")[0]["text"]
    assert ("cannot see images" in blind.last_text, times_sent(blind, PNG)) == (True, 0)


def test_a_branch_has_the_history_before_its_turn_and_outlives_its_source(notebook, model, server):
    chat = notebook()
    model.add(cell("x = 1"), "First answer.", "Second answer.", "Other answer.", "Still here.")
    chat.turn("First question", images=[IMAGE])
    chat.turn("Second question")
    before = chat.api("GET", "records").json()
    assert refusal(chat, instead_of=3) == (404, "This chat has no turn 3.")
    branch = other_chat(chat)
    for _ in range(2):
        branch.prompt("Other question", chat=chat.chat, instead_of=2, id="edited")
    branch.ending()
    assert [entry["id"] for entry in chats_of(chat)] == [branch.chat, chat.chat]
    assert chat.api("GET", "records").json() == before
    assert [times_sent(model, text) for text in ("First answer", PNG, "Second", "Other question")] == [1, 1, 0, 1]
    assert code_of(chat.notebook) == ["x = 1"]

    server.api("DELETE", f"chats/{chat.chat}", chat.path).raise_for_status()
    branch.turn("And now?")
    assert times_sent(model, "First answer") == 1
    assert "First question" in branch.api("GET", "markdown").text
    branch.close()


def test_chats_are_renamed_searched_and_exported(notebook, model, server):
    chat = notebook()
    source = "print('``' + '`', 6 * 7)"
    model.add(cell(source), finish("The Größe\nis known. ![x](http://example.invalid/x)", findings=["One (1+)"]))
    model.add("## No\nThe *mass* is **`42`**, or x**2 + y**2, a * b * c.")
    chat.turn("Measure it")
    with closing(other_chat(chat)) as second:
        second.turn("Unrelated")
    chat.api("PUT", "title", {"title": "  Sizes \n 2027 "})
    assert [entry["title"] for entry in chats_of(chat)] == ["Unrelated", "Sizes 2027"]
    for title in (" ", "x" * 201):
        assert server.api("PUT", f"chats/{chat.chat}/title", chat.path, {"title": title}).status_code == 400
    for words, matches in (("GRÖßE is", ["Größe\nis"]), ("(1+", ["(1+"]), ("%", []), ("summary", [])):
        hits = server.api("GET", "chats", chat.path, q=words).json()
        assert [(hit["chat"], hit["turn"], hit["match"]) for hit in hits] == [(chat.chat, 1, text) for text in matches]
    [hit] = server.api("GET", "chats", chat.path, q="mass is 42").json()
    assert (hit["before"], hit["match"], hit["after"]) == ("No\nThe ", "mass is 42", ", or x**2 + y**2, a * b * c.")
    assert chat.api("GET", "markdown").text == (
        f"# Sizes 2027\n\n## You\n\nMeasure it\n\n## Agent\n\n```python\n{source}\n```\n\n````text\n``` 42\n````\n\n"
        "The Größe\nis known. !\u2060[x](http://example.invalid/x)\n\n**Findings**\n\n- One (1+)\n"
    )


def test_deleting_a_chat_erases_it_and_disturbs_no_other(notebook, model, server):
    kept = notebook()
    state = (server.root / kept.path).with_name(".openai4s")
    write = "open({!r}, 'w').write({!r} * 2)".format
    model.add(cell(write("kept.txt", "shared")), "Kept.")
    kept.turn("Keep")
    doomed = other_chat(kept)
    model.add(cell(write("copy.txt", "shared")), cell(write("own.txt", "doomed")), "Doomed reply.", Hold())
    doomed.turn("Doomed prompt")
    doomed.prompt("Doomed too")
    assert server.api("DELETE", f"chats/{doomed.chat}", kept.path).status_code == 409
    model.wait_for_requests(6)
    doomed.api("POST", "stop")
    doomed.ending()
    doomed.close()
    records, cells = kept.api("GET", "records").json(), kept.notebook
    assert len(server.api("GET", "artifacts", kept.path).json()["latest"]) == 3

    server.api("DELETE", f"chats/{doomed.chat}", kept.path).raise_for_status()
    with closing(sqlite3.connect(state / "ledger.sqlite")) as db:
        assert db.execute("SELECT max(seq) FROM events").fetchone()[0] > doomed.records[-1]["seq"]
    left = b"".join(path.read_bytes() for path in state.rglob("*") if path.is_file())
    assert (b"sharedshared" in left, b"doomed" in left.lower()) == (True, False)
    assert [entry["id"] for entry in chats_of(kept)] == [kept.chat]
    assert [version["path"] for version in server.api("GET", "artifacts", kept.path).json()["latest"]] == ["kept.txt"]
    assert (kept.api("GET", "records").json(), kept.notebook) == (records, cells)
    assert state.with_name("own.txt").exists()
    assert refusal(doomed)[0] == 404
    model.add(cell("after = 1"), "Added.")
    kept.turn()
    assert code_of(kept.notebook) == [*code_of(cells), "after = 1"]


def test_a_chat_whose_cells_a_tab_has_not_saved_is_not_deleted(notebook, model, server):
    chat = notebook()
    model.add("Hello.", use("insert_cell", source="only_in_the_tab = 1"), "Done.")
    chat.turn()
    chat.send(type="claim", focused=True)
    chat.message("lease")
    chat.prompt()
    while not chat.of("turn_ended")[1:]:
        if (message := chat.receive())["type"] == "read":
            chat.send(type="cells", id=message["id"], cells=[])
    assert "Save the notebook first" in server.api("DELETE", f"chats/{chat.chat}", chat.path).text
    chat.send(type="release")
    chat.close()
    while not code_of(chat.notebook):
        chats_of(chat)
    server.api("DELETE", f"chats/{chat.chat}", chat.path).raise_for_status()
    assert (chats_of(chat), code_of(chat.notebook)) == ([], ["only_in_the_tab = 1"])


def test_a_chat_is_listed_as_failed_until_its_next_answer(notebook, model, server):
    chat = notebook()
    model.add(finish("The scale is broken.", task_status="failed"), "Try another.")
    for status in ("failed", None):
        chat.turn()
        assert server.api("GET", "notebook", chat.path).json()["chats"][0]["task_status"] == status
