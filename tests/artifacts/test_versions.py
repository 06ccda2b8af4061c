"""Versions and lineage, from a cell, over REST and from the command line."""

import json
import os

import pytest

from openai4s_jupyter.cli import main
from tests.agents import cell, finish, scripted_agent
from tests.artifacts.support import put, run_cells, sha
from tests.live_server import LiveServer
from tests.remote import Remote
from tests.scripted import ScriptedModel

PATH = "from pathlib import Path\n"


async def test_a_cell_saves_versions_reads_old_ones_and_traces_what_went_into_them(tmp_path):
    put(tmp_path, raw_txt="raw", lookup_txt="lookup")
    async with scripted_agent(tmp_path) as chat:
        await run_cells(
            chat,
            PATH + "Path('clean.txt').write_text(Path('raw.txt').read_text().upper())",
            "lookup = Path('lookup.txt').read_text()",
            "clean = Path('clean.txt').read_text()\n"
            "for epoch in '12':\n    Path('model.txt').write_text(clean + epoch)\n"
            "    saved = host.save_artifact('model.txt', f'Epoch {epoch}')\nassert saved['number'] == 2",
        )
        result = await chat.run(
            cell("host.save_artifact('raw.txt')"),
            cell("host.lineage('model.txt', 3)"),
            cell(
                "versions = host.artifacts('model.txt')\nhost.submit_output({'versions': versions, "
                "'old': Path(versions[0]['copy']).read_text(), "
                "'all': host.artifacts(), 'from': host.lineage('model.txt')})"
            ),
        )
    assert "raw.txt is no file that this chat wrote" in chat.observations[3]
    assert "has the versions 1 to 2" in chat.observations[4]
    output = result.completion.output
    assert [(v["number"], v["description"], v["sha256"]) for v in output["versions"]] == [
        (1, "Epoch 1", sha("RAW1")),
        (2, "Epoch 2", sha("RAW2")),
    ]
    cell_id = chat.of("cell_started")[2].cell_id
    place = {"chat": result.chat, "turn": 1, "frame": "root", "step": 3, "cell_id": cell_id, "generation": 1}
    assert (output["old"], output["versions"][0]["producer"]) == ("RAW1", {"by": "cell", "inferred": False, **place})
    model, clean = output["all"]
    assert [(each["path"], each["of"], each["direct"], each["version"]) for each in output["from"]] == [
        ("clean.txt", model["id"], True, clean["id"]),
        ("lookup.txt", model["id"], False, None),
        ("raw.txt", model["id"], False, None),
        ("raw.txt", clean["id"], True, None),
    ]


@pytest.fixture
def remote(tmp_path):
    with ScriptedModel() as model, LiveServer(tmp_path, model=model) as server:
        remote = Remote(server, server.new_notebook("1"))
        remote.model = model
        yield remote
        remote.close()


def test_restoring_keeps_what_it_replaces_and_pruning_only_what_is_asked_for(remote, capsys):
    server, folder = remote.server, (remote.server.root / remote.path).parent
    put(folder, out_txt="found", in_txt="input")

    def api(method, route, body=None, **params):
        return server.api(method, route, remote.path, body, **params)

    def history():
        return api("GET", "artifacts/history", file="out.txt").json()

    def age_blobs():
        for blob in (folder / ".openai4s" / "blobs").iterdir():
            os.utime(blob, (1, 1))

    wait = "import time\nprint('waiting', flush=True)\nwhile not Path('.go').exists(): time.sleep(0.01)"
    write = PATH + "Path('out.txt').write_text(Path('in.txt').read_text() + '{}')"
    remote.model.add(cell(write.format(1)), cell(write.format(2)), cell(wait), finish())
    remote.prompt()
    remote.wait("files_touched"), remote.wait("files_touched"), remote.wait("cell_started")
    found, first, _ = history()["versions"]
    assert api("POST", f"artifacts/{first['id']}/restore").status_code == 409
    typed = f"api/contents/{folder.name}/typed.txt"
    server.http.put(typed, json={"type": "file", "format": "text", "content": "in the editor"})
    api("GET", "artifacts")
    (folder / ".go").touch()
    remote.ending()
    assert {version["path"] for version in api("GET", "artifacts").json()["latest"]} <= {"out.txt", ".go"}
    assert "out.txt" not in [read["path"] for event in remote.of("files_touched") for read in event["reads"]]
    assert (found["found"], found["producer"], first["producer"]["step"]) == (True, None, 1)
    assert [each["path"] for each in api("GET", f"artifacts/{first['id']}/lineage").json()] == ["in.txt"]
    assert api("GET", f"blobs/{sha('input1')}", limit=2).text == "in"

    (folder / "out.txt").write_text("by hand")
    assert history()["current"] is None
    assert api("POST", f"artifacts/{found['id']}/restore").status_code == 204
    now = history()
    assert [v["content"]["sha256"] for v in now["versions"]] == [
        sha(text) for text in ("found", "input1", "input2", "by hand", "found")
    ]
    assert ((folder / "out.txt").read_text(), now["current"]) == ("found", now["versions"][-1]["id"])

    (folder / ".openai4s" / "blobs" / sha("orphan")).write_text("orphan")
    assert api("POST", "artifacts/prune", {}).json()["blobs"] == 0
    age_blobs()
    assert api("POST", "artifacts/prune", {"older_than_days": 1}).json()["freed_bytes"] == len("orphan")
    for flags in (["--dry-run"], []):
        assert len(history()["available"]) == 5
        assert main(["prune", str(folder), "--older-than", "0", "--json", *flags]) == 0
        assert json.loads(capsys.readouterr().out)["blobs"] == 3
    assert api("GET", f"blobs/{sha('input')}").text == "input"
    refused = api("POST", f"artifacts/{first['id']}/restore")
    assert (refused.status_code, refused.json()["message"]) == (
        409,
        "That version is not there: its copy has been pruned.",
    )
    assert (
        api("POST", "artifacts/9-9/restore").status_code
        == api("GET", "artifacts/history", file="no").status_code
        == 404
    )
    assert api("POST", "artifacts/prune", {"older_than_days": -1}).status_code == 400
    assert main(["prune", str(folder / ".openai4s")]) == 2
