"""The canvas without a mouse."""

import json
import re

from playwright.sync_api import expect

from tests.agents import finish
from tests.browser.test_workflows import Canvas
from tests.teams import complete, save, team

MOST_TAB_STOPS = 40


def test_a_workflow_is_built_moved_undone_and_run_by_keyboard(server, model, open_lab):
    file = save((server.root / server.new_notebook()).parent, team({"a": "main"}))
    model.add(finish(), finish(), complete())
    lab = open_lab(server)
    canvas, keys = Canvas(lab), lab.page.keyboard
    lab.command("docmanager:open", path=str(file.relative_to(server.root)))
    expect(canvas.node("a")).to_have_accessible_name("a; goes on to main")

    def reach(control, key="Tab"):
        expect(control).to_be_enabled()
        for _ in range(MOST_TAB_STOPS):
            if control.evaluate("control => control === document.activeElement"):
                break
            keys.press(key)
        expect(control).to_be_focused()
        expect(control).to_have_css("outline-style", "solid")

    def press(name, key="Tab"):
        reach(canvas.button(name), key)
        keys.press("Enter")

    def connect(*choosing):
        reach(canvas.field("Connect to"))
        for key in choosing:
            keys.press(key)
        press("Connect")

    press("Add agent")
    keys.type("b\n")
    expect(canvas.field("Name")).to_be_focused()
    keys.press("Escape")
    expect(canvas.node("b")).to_be_focused()
    reach(canvas.node("a"), "Shift+Tab")
    keys.press("Enter")
    press("Remove the edge to main")
    connect("ArrowDown", "ArrowDown")
    expect(canvas.node("a")).to_have_accessible_name("a; goes on to b")
    keys.press("Escape")
    reach(canvas.node("b"))
    keys.press("Enter")
    connect("a")
    reach(canvas.field("Batch size"))
    keys.type("1")
    expect(canvas.loop).to_contain_text("batch of 1")
    # Tab passes through the problems, so they must not change under it.
    expect(canvas.problems).to_have_count(0)

    keys.press("Escape")
    keys.press("Delete")
    expect(canvas.loop).to_have_count(0)
    expect(canvas.problems).to_contain_text("b has no edge")
    reach(canvas.node("b"), "Shift+Tab")
    keys.press("Space")
    keys.press("Delete")
    expect(canvas.node("b")).to_have_count(0)
    for _ in range(2):
        keys.press("Control+z")
    expect(canvas.loop).to_contain_text("batch of 1")
    expect(canvas.problems).to_have_count(0)
    reach(canvas.node("b"), "Shift+Tab")
    keys.press("Enter")
    press("a (Loop loop-1)")
    expect(canvas.field("Id")).to_be_focused()
    reach(canvas.node("b"), "Shift+Tab")
    for key in ("Space", "Shift+ArrowRight", "Escape"):
        keys.press(key)
    expect(canvas.field("Done when")).to_be_visible()

    press("Run…", "Shift+Tab")
    keys.type("Find the mass.")
    reach(canvas.field("Notebook"))
    keys.type("mass")
    keys.press("Escape")
    press("Run…", "Shift+Tab")
    press("Start")
    expect(canvas.root.get_by_role("status")).to_have_text("Completed 3 turns")
    expect(canvas.node("b")).to_have_accessible_name(re.compile("^b; 1 turn"))
    assert file.with_name("mass.ipynb").exists()
    places = json.loads(file.read_text())["orchestration"]["canvas"]["nodes"]
    assert places["b"]["x"] > places["a"]["x"]
