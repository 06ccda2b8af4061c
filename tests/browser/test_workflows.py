import json
import re

from playwright.sync_api import expect

from openai4s_jupyter.workflow.reading import read_file
from tests.agents import cell, finish, use
from tests.live_server import LiveServer
from tests.scripted import Hold
from tests.teams import Troupe, complete, route, team, turn_message


class Canvas:
    def __init__(self, lab):
        self.lab, self.root = lab, lab.page.locator(".oa-canvas").filter(visible=True)
        self.side = self.root.locator(".oa-canvas-side")
        self.problems = self.root.get_by_role("list", name="Problems")
        self.loop = self.root.locator(".oa-edge-label.oa-mod-loop")

    def node(self, name):
        return self.root.locator(f'.oa-node[data-id="node/{name}"]')

    def button(self, name):
        return self.root.get_by_role("button", name=name, exact=True)

    def press(self, name):
        self.button(name).click()

    def field(self, label):
        return self.side.get_by_label(label, exact=True)

    def name(self, name):
        self.field("Name").fill(name)
        self.field("Name").press("Enter")

    def drag(self, source, target):
        self.node(source).locator(".source").drag_to(self.node(target).locator(".target"), steps=3)


def test_a_loop_is_built_on_the_canvas_and_its_run_survives_a_restart(tmp_path, model, open_lab):
    troupe = Troupe(
        measure=[cell("print(6 * 7)"), finish("It weighs 42."), Hold("Never finished")],
        main=[use("request_user", message="Is **42** enough?"), use("publish_artifact", path="report.md"), complete()],
    )
    model.add(*[troupe] * 30)
    with LiveServer(tmp_path, model=model) as server:
        (server.root / "report.md").write_text("# Report")
        lab = open_lab(server)
        page, canvas = lab.page, Canvas(lab)
        styled = "[...document.styleSheets].some(sheet => sheet.ownerNode.textContent.includes('react-flow'))"
        card = page.locator(".jp-LauncherCard").filter(has_text="Empty Workflow")
        card.scroll_into_view_if_needed()
        assert not page.evaluate(styled)
        card.click()
        for name in ("revise", "measure"):
            canvas.press("Add agent")
            canvas.name(name)
            expect(canvas.node(name).get_by_role("img", name=f"{name} has no edge")).to_be_visible()
        assert page.evaluate(styled)
        canvas.field("Instructions").press_sequentially("Use the scale.")
        expect(page.locator(".lm-TabBar-tab.jp-mod-dirty")).to_have_count(1)
        canvas.drag("input", "revise")
        canvas.node("revise").click()
        canvas.field("Connect to").select_option("measure")
        canvas.press("Connect")
        canvas.drag("measure", "revise")
        canvas.field("Batch size").fill("2")
        expect(canvas.loop).to_have_text("↻ loop-1batch of 2exit: main")
        expect(canvas.problems).to_have_count(0)
        expect(canvas.root.locator(".oa-edge.oa-mod-exit:not(.selectable)")).to_have_count(1)

        canvas.node("measure").click()
        for breaking in (lambda: canvas.name("weigh"), lambda: canvas.press("Delete agent")):
            breaking()
            expect(lab.dialog).to_contain_text("Delete the Loop first")
            lab.dialog.get_by_role("button", name="Cancel").click()
        canvas.press("Run…")
        canvas.field("Requirement").fill("Find the mass.")
        canvas.press("Start")
        expect(lab.approval).to_contain_text("measure asks")
        workflow = read_file(server.root / "untitled.workflow.json").valid("saved")
        assert workflow.settings("measure").instructions == "Use the scale."
        lab.button("Run").click()
        expect(canvas.loop).to_contain_text("iteration 2 of 2batch 1 · total 2")
        expect(canvas.node("measure")).to_have_class(re.compile("oa-mod-active"))
        model.wait_for_requests(5)

        lost = lab.dialog.filter(has_text="Server Connection Error")
        page.add_locator_handler(lost, lambda: lost.get_by_role("button", name="Close").click(), no_wait_after=True)
        server.kill()
        server.start()
        expect(canvas.root.get_by_role("status")).to_contain_text("Interrupted at measure")
        assert len(model.requests) == 5
        lab.button("Resume").click()
        expect(lab.panel.locator(".oa-run-question strong")).to_have_text("42")
        lab.ask("It is.")
        expect(canvas.root.get_by_role("status")).to_have_text("Completed 6 turns")
        expect(canvas.loop).to_contain_text("iteration 2 of 2batch 1 · total 2")
        assert "It is." in turn_message(troupe.requests["main"][-1])

        canvas.node("measure").click()
        expect(page.locator(".oa-frame .jp-OutputArea")).to_have_text("42")
        lab.button("report.md").click()
        expect(page.locator(".jp-FileEditor")).to_contain_text("# Report")
        (server.root / "report.md").write_text("# Changed")
        lab.button("Download report.md").click()
        expect(lab.panel).to_contain_text("report.md has changed or gone")


def test_a_foreign_file_is_rebound_for_its_run_and_a_reconfiguration_shows_as_a_diff(server, model, open_lab):
    document = team({"a": "main"}, agents={"a": {"harness": "foreign"}}, allowMainReconfiguration=True)
    document |= {"name": "Kept", "createdAt": "then"}
    file = (server.root / server.new_notebook()).with_name("workflow.json")
    file.write_bytes(json.dumps(document, indent=1).replace("\n", "\r\n").encode("utf-8-sig"))

    def propose(request):
        base = re.search(r"the hash is (\w+)", turn_message(request))[1]
        changes = {"agents": {"a": {"instructions": "Weigh twice."}}}
        return use("apply_workflow", base_hash=base, changes=json.dumps(changes), rationale="Once was not enough.")

    give_up = use("complete_project", rationale="The scale is broken.", task_status="failed")
    model.add(finish(), propose, route("a"), finish(), give_up)
    lab = open_lab(server)
    canvas = Canvas(lab)
    lab.command("docmanager:open", path=str(file.relative_to(server.root)))
    canvas.problems.get_by_role("button", name="There is no harness foreign").click()
    canvas.field("Description").fill("Weighs.")
    canvas.press("Undo")
    expect(canvas.field("Description")).to_have_value("")
    canvas.press("Redo")
    box = canvas.node("a").bounding_box()
    canvas.node("a").drag_to(canvas.root.locator(".oa-graph"), target_position={"x": 110, "y": 200}, steps=3)
    assert canvas.node("a").bounding_box() != box
    canvas.press("Run…")
    canvas.field("Requirement").fill("Find the mass.")
    expect(canvas.field("a.harness")).to_have_value("openai4s")
    canvas.press("Rebind and start")
    expect(canvas.root.get_by_role("status")).to_have_text("Failed 5 turns")
    lab.button("Search and manage chats").click()
    expect(lab.panel.locator(".oa-chat-list .oa-actions")).to_have_text("Failed")
    expect(canvas.side.locator("ins").filter(has_text="Weigh twice.")).to_be_visible()
    saved = json.loads(file.read_text(encoding="utf-8-sig"))
    assert (saved["name"], saved["agents"]["a"]) == ("Kept", {"harness": "foreign"})
    assert (
        saved["orchestration"]["agents"][1]["description"] == "Weighs."
        and "a" in saved["orchestration"]["canvas"]["nodes"]
    )

    file.with_name("broken.workflow.json").write_text('{"orchestration": {"agents": 3}}')
    lab.command("docmanager:open", path=str(file.with_name("broken.workflow.json").relative_to(server.root)))
    expect(canvas.root).to_contain_text("It must be a list. orchestration.agents")
    canvas.press("Edit as text")
    editor = lab.page.locator(".jp-FileEditor")
    editor.locator(".cm-lintRange-error").filter(has_text='"agents"').hover()
    expect(lab.page.locator(".cm-tooltip-lint")).to_contain_text("It must be a list.")
    editor.locator(".cm-content").click()
    for key in ("Control+Home", "ArrowRight", "Enter", "ArrowUp", "End"):
        lab.page.keyboard.press(key)
    lab.page.keyboard.type('"inputDe')
    lab.page.get_by_role("option", name="inputDescription").click()
    expect(editor.locator(".cm-line").first).to_have_text('{"inputDescription": "",')
    lab.page.keyboard.press("Control+End")
    lab.page.keyboard.type(" stray")
    expect(editor.locator(".cm-lintRange-error")).to_have_text("stray")
    lab.command("openai4s:new-workflow", template="idea-to-report", cwd=file.parent.name)
    expect(canvas.node("referee")).to_be_visible()
