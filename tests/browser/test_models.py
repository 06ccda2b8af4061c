import os

import pytest
from playwright.sync_api import expect

from tests.browser.lab import finish
from tests.live_server import LiveServer
from tests.llm import llama_server
from tests.scripted import Fail, ScriptedModel


@pytest.fixture
def lab(tmp_path, open_lab):
    """JupyterLab with no model set."""
    with LiveServer(tmp_path, env={"PATH": llama_server.install(tmp_path / "bin")}) as server:
        yield open_lab(server, server.new_notebook("x = 1"))


def test_a_model_is_set_up_tested_used_moved_and_deleted(lab, model):
    card = lab.panel.get_by_role("region", name="Set up a model")
    card.get_by_label("URL").fill(model.url.replace("//", "//me:typed-secret@") + "?key=typed-secret")
    card.get_by_label("API key").fill("typed-secret")
    for button in ("Agent settings", "Close settings"):
        lab.button(button).click()
    stored = lab.page.evaluate("JSON.stringify([sessionStorage, localStorage])")
    assert model.url in stored and "typed-secret" not in stored
    card.get_by_label("URL").fill(model.url)
    assert model.visits == []
    lab.button("List").click()
    expect(card.get_by_label("Model", exact=True)).to_have_value("scripted")

    model.add(Fail(401, "<b>Wrong</b> key"), "OK", finish())
    lab.button("Test").click()
    expect(card).to_contain_text("refused the key")
    expect(card).to_contain_text("<b>Wrong</b> key")
    lab.button("Test").click()
    expect(card).to_contain_text("The model answered. 200,000 tokens · tools · images")
    lab.button("Save").click()
    expect(card).to_have_count(0)

    lab.panel.get_by_label("Reasoning effort").first.select_option("high")
    expect(lab.panel.get_by_label("Reasoning effort").first).to_have_value("high")
    lab.ask("Hello")
    lab.ended()
    assert model.requests[-1]["reasoning_effort"] == "high"
    assert model.headers[-1]["authorization"] == "Bearer typed-secret"

    lab.panel.get_by_label("Current model").select_option(label="Manage models…")
    lab.button("Edit").click()
    key = lab.panel.get_by_label("API key")
    expect(key).to_have_attribute("placeholder", "Stored")
    with ScriptedModel("OK") as other:
        lab.panel.get_by_label("URL").fill(other.url)
        expect(key).not_to_have_attribute("placeholder", "Stored")
        lab.button("Save").click()
        expect(key).to_have_count(0)
        lab.button("Test").click()
        expect(lab.panel).to_contain_text("The model answered.")
    assert "authorization" not in other.headers[0]

    lab.button("Delete").click()
    expect(lab.dialog.get_by_role("button", name="Cancel")).to_be_focused()
    lab.dialog.get_by_role("button", name="Delete").click()
    expect(lab.button("Edit")).to_have_count(0)
    assert lab.server.api("GET", "models").json()["profiles"] == []


@pytest.mark.skipif(os.name == "nt", reason="the stand-in for llama-server is a POSIX script")
def test_one_click_downloads_and_chooses_a_local_model(lab, tmp_path):
    lab.button("Run a local model").click()
    expect(lab.panel).to_contain_text("7 MB so far")
    lab.button("Stop").click()
    expect(lab.panel).to_contain_text("Cancelled.")
    (tmp_path / "bin" / "finish").touch()
    lab.button("Run a local model").click()
    expect(lab.panel.get_by_label("Current model")).to_have_value(
        f"local:{lab.server.api('GET', 'models').json()['default_local_model']}"
    )
