import json

from playwright.sync_api import expect

from openai4s_jupyter.workflow.reading import read_file
from tests.agents import finish, use
from tests.browser.test_workflows import Canvas
from tests.conftest import require_program
from tests.jobs.support import submit
from tests.repositories import git, write
from tests.scripted import Hold
from tests.teams import complete, save, team


def test_a_draft_runs_a_job_in_a_worktree_is_written_back_beside_the_users_file_and_explained(server, model, open_lab):
    require_program("git")
    folder = (server.root / server.new_notebook()).parent
    file = save(folder, team({"old": "main"}))
    write(folder, {"notes.md": "first"})
    drafted = team({"weigh": "check", "check": "main"}, agents={"weigh": {"instructions": "Use the scale."}})
    model.add(Hold("{"), json.dumps(drafted))
    lab = open_lab(server)
    canvas = Canvas(lab)
    lab.command("docmanager:open", path=str(file.relative_to(server.root)))
    canvas.press("Draft…")
    canvas.field("Requirement").fill("Find the mass.")
    canvas.press("Draft")
    model.wait_for_requests(1)
    canvas.node("old").click(force=True)
    canvas.press("Stop")
    assert model.hung_up.wait(60)
    model.hung_up.clear()
    canvas.press("Draft")
    expect(canvas.node("weigh")).to_be_visible()
    expect(canvas.side).to_contain_text("Use the scale.")
    expect(lab.page.locator(".lm-TabBar-tab.jp-mod-dirty")).to_have_count(0)
    canvas.press("Use this draft")
    canvas.side.get_by_label("Work in a Git worktree").check()
    canvas.node("weigh").click()
    canvas.side.get_by_label("Can run long jobs, and wait for them").check()

    model.add(submit("echo '<b>loss</b>' 0.$((400 + 12)); sleep 100"), finish("It is training."))
    model.add(use("write_file", path="notes.md", content="42"), finish("It weighs 42."), finish())
    model.add(lambda _: write(folder, {"notes.md": "mine"}) or complete(), "**Turn 1** says 42.")
    canvas.press("Run…")
    canvas.field("Approval").select_option("auto")
    canvas.press("Start")
    expect(lab.approval).to_contain_text("sleep 100")
    lab.button("Allow").click()
    expect(lab.panel).to_contain_text("waits for its jobs")
    job = lab.panel.get_by_role("group", name="train", exact=True)
    job.get_by_text("Running").click()
    expect(job.get_by_label("Log of train")).to_have_text("<b>loss</b> 0.412")
    lab.button("Cancel job").click()
    lab.button("End it now").click()
    expect(job).to_have_attribute("data-state", "cancelled")
    lab.button("Accept").click()
    expect(lab.panel).to_contain_text("notes.md was changed in your folder during the run.")
    assert read_file(file).valid("saved").workers == ("weigh", "check")
    canvas.press("Keep both")
    expect(lab.panel).to_contain_text("The run’s versions are in from-run-")
    assert [path.read_text() for path in sorted(folder.glob("[!.]*/notes.md"))] == ["42"]
    assert (folder / "notes.md").read_text() == "mine"

    git(folder, "init", "-q", "--bare", "remote.git")
    canvas.press("History")
    canvas.field("Repository").fill("remote.git")
    canvas.field("Branch").fill("mass")
    canvas.press("Push")
    expect(canvas.side).to_contain_text("Pushed")
    assert git(folder / "remote.git", "show", "mass:notes.md") == "42"
    canvas.press("Ask…")
    canvas.field("Question").fill("How heavy is it?")
    canvas.press("Ask")
    expect(canvas.side.locator("strong")).to_have_text("Turn 1")
    assert "It weighs 42." in model.last_text
    for button in ("History", "Ask…"):
        canvas.press(button)
    expect(canvas.side.locator("strong")).to_have_text("Turn 1")
