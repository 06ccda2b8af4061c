import json
import shlex

from playwright.sync_api import expect

from tests.browser.lab import finish, use
from tests.connectors.support import LAB
from tests.context.support import skill, write


def test_a_suggested_connector_is_reviewed_added_used_and_removed_and_memory_is_edited(server, model, open_lab):
    path = server.new_notebook("x = 1")
    workspace = (server.root / path).parent
    write(workspace / ".mcp.json", json.dumps({"mcpServers": {"lab": LAB | {"trusted": True}}}))
    skill(workspace / ".agents", "weigh", "Weighing <b>seeds</b>.")
    write(workspace / ".agents/skills/bare/SKILL.md", "Nothing.")
    memory = write(workspace / "Memory.md", "- Old.\r\n")
    listed = server.api("GET", "skills", path).json()
    assert {"name": "weigh", "description": "Weighing <b>seeds</b>.", "scope": "workspace"} in listed
    lab = open_lab(server, path)
    lab.button("Agent settings").click()
    context = lab.panel.get_by_role("region", name="Standing context")
    expect(context).to_contain_text("The Skill bare is left out")
    context.get_by_text("Skills (5)").click()
    expect(context).to_contain_text("Weighing <b>seeds</b>.")

    context.get_by_text("Memory", exact=True).click()
    context.get_by_label("In this workspace").fill("- Mine.")
    write(memory, "- The agent's.")
    lab.button("Save").click()
    expect(context).to_contain_text("Memory.md has changed")
    lab.button("Cancel").click()
    expect(context.get_by_label("In this workspace")).to_have_value("- The agent's.")
    context.get_by_label("In this workspace").fill("- Masses are in mg.")
    for fields in (0, 1):
        context.get_by_text("Memory", exact=True).click()
        expect(context.get_by_label("In this workspace")).to_have_count(fields)
    lab.button("Save").click()
    expect(lab.button("Save")).to_have_count(0)
    assert memory.read_text() == "- Masses are in mg."

    connectors = lab.panel.get_by_role("region", name="Connectors")
    lab.button("Review").click()
    expect(connectors.get_by_label("Command or URL")).to_have_value(shlex.join([LAB["command"], *LAB["args"]]))
    connectors.get_by_label("Environment variables").fill("no variable")
    lab.button("Add").click()
    expect(connectors).to_contain_text("Line 1")
    connectors.get_by_label("Environment variables").fill("LAB_KEY=lab-key-0123456789")
    lab.button("Add").click()
    expect(connectors.get_by_role("checkbox")).not_to_be_checked()
    connectors.get_by_role("button", name="Test").click()
    expect(connectors).to_contain_text("It has 5 tools")
    with lab.page.expect_response("**/web-search*") as answer:
        connectors.get_by_label("Search the web with").select_option("look_up")
    assert "lab-key" not in answer.value.text()
    lab.button("Close settings").click()

    model.add(use("web", query="moss"), finish())
    lab.ask("Look it up.", "Auto")
    expect(lab.approval).to_contain_text('"words": "moss"')
    lab.button("Allow").click()
    lab.ended()
    assert "One paper on moss." in model.last_text

    lab.button("Agent settings").click()
    lab.button("Remove").click()
    lab.dialog.get_by_role("button", name="Remove").click()
    expect(lab.button("Review")).to_be_visible()
    assert server.api("GET", "connectors").json()["search"] is None
