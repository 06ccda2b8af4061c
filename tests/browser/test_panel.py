"""The panel: questions, Stop, failures, answers, and text that must stay text."""

import re

from playwright.sync_api import expect

from tests.browser.lab import finish, run, use
from tests.live_server import LiveServer
from tests.scripted import Cut, Fail, Hold, Say


def test_a_cell_can_be_denied_with_a_note_edited_or_always_allowed(server, model, open_lab):
    model.add(run("x = 1"), run("x = 2"), use("write_file", path="notes.txt", content="hi"), finish())
    lab = open_lab(server, server.new_notebook("x = 0"))
    lab.execute(0)
    lab.ask("Set x")
    expect(lab.approval).to_contain_text("Replaces your variable x.")
    lab.approval.get_by_label("Note for the model").fill("Too small")
    lab.button("Deny").click()
    expect(lab.approval.locator("pre")).to_have_text("x = 2")
    assert "Too small" in model.last_text
    expect(lab.steps).to_have_attribute("data-state", "denied")

    lab.button("Edit").click()
    expect(lab.approval.get_by_label("Your version")).to_be_focused()
    lab.approval.get_by_label("Your version").fill("x = 3")
    for button in ("Agent settings", "Close settings"):
        lab.button(button).click()
    lab.button("Run").click()
    expect(lab.approval).to_contain_text("notes.txt")
    expect(lab.input).to_be_focused()
    lab.page.keyboard.down("Enter")
    lab.page.keyboard.down("Enter")  # held, so that it repeats
    lab.page.keyboard.up("Enter")
    expect(lab.approval.get_by_role("button").first).to_be_focused()
    lab.page.keyboard.type("no wait")
    expect(lab.input).to_have_value("no wait")
    lab.approval.get_by_role("button", name="Always").click()
    lab.ended()
    lab.shows("x = 0", "x = 3")

    lab.button("Agent settings").click()
    lab.panel.get_by_role("button", name="Remove the rule").click()
    expect(lab.panel.locator(".oa-rule")).to_have_count(0)
    assert server.api("GET", "rules").json() == []
    for wanted in (False, True):
        lab.panel.get_by_label("Send data rows and outputs").click()
        expect(lab.panel.get_by_label("Send data rows and outputs")).to_be_checked(checked=wanted)
        assert server.api("GET", "status").json()["send_data"] is wanted


def test_stop_ends_a_stream_a_retry_wait_and_a_question_and_holds_queued_prompts(server, model, open_lab):
    model.add(Hold("<think>Private</think>So far"))
    lab = open_lab(server, server.new_notebook("pass"))
    lab.ask("First")
    expect(lab.panel.locator(".oa-draft")).to_have_text("Thinking…So far")
    lab.ask("Second")
    lab.input.fill("Third")
    lab.input.press("Alt+Enter")
    queued = lab.panel.locator(".oa-queued")
    expect(queued.locator(".oa-prompt")).to_have_text(["Second", "Third"])
    queued.last.get_by_label("Remove from the queue").click()
    expect(queued).to_have_count(1)
    lab.button("Stop").click()
    lab.ended("cancelled")
    assert len(model.requests) == 1

    model.add(Fail(429, headers={"retry-after": "50"}))
    lab.button("Send now").click()
    expect(lab.panel.locator(".oa-waiting")).to_contain_text(re.compile("again|retry", re.I))
    expect(queued).to_have_count(0)
    for view in ("New chat", "Search and manage chats", "Artifacts", "Agent settings"):
        lab.button(view).click()
        expect(lab.panel.get_by_role("group", name="Running turn")).to_have_text("FirstRunningStop")
    lab.button("Stop").click()
    expect(lab.button("Stop")).to_have_count(0)
    lab.button("Close settings").click()
    lab.panel.locator(".oa-chat-open").click()
    lab.ended("cancelled", turn=2)

    model.add(run("x = 1"))
    lab.button("Continue").click()
    expect(lab.approval).to_be_visible()
    lab.button("Stop").click()
    lab.ended("cancelled", turn=3)
    expect(lab.approval).to_have_count(0)
    expect(lab.turns.last.locator(".oa-step[data-state=not_run]")).to_contain_text("x = 1")
    expect(lab.panel.locator(".oa-prompt")).to_have_text(["First", "Second", "Continue"])
    lab.shows("pass")


def test_a_cell_that_ignores_stop_brings_an_offer_to_restart(server, model, open_lab):
    source = "import signal, threading\nsignal.signal(2, signal.SIG_IGN)\nprint('deaf', flush=True)\n"
    model.add(run(source + "threading.Event().wait()"))
    lab = open_lab(server, server.new_notebook("pass"))
    lab.ask("Hang", "Allow all")
    expect(lab.cells.nth(1).locator(".jp-OutputArea")).to_contain_text("deaf")
    lab.button("Stop").click()
    lab.button("Restart the kernel").click()
    lab.dialog.get_by_role("button", name="Confirm Kernel Restart").click()
    expect(lab.button("Restart the kernel")).to_have_count(0)


def test_a_failed_request_says_why_and_its_prompt_can_be_sent_again(server, model, open_lab):
    failures = [
        (Fail(401), "key"),
        (Fail(429, headers={"retry-after": "0"}), "429|limit"),
        ("", "empty"),
        (Cut("Half"), "."),
    ]
    lab = open_lab(server, server.new_notebook("pass"))
    for number, (failure, words) in enumerate(failures, 1):
        model.add(failure)
        if number == 1:
            lab.ask("My long question")
        else:
            lab.button("Retry").click()
        lab.ended("model_error", turn=number)
        expect(lab.turns.last.get_by_role("alert").locator("p")).to_contain_text(re.compile(words))
    model.add("At last.")
    lab.button("Retry").click()
    lab.ended("awaiting_user", turn=5)
    expect(lab.panel.locator(".oa-prompt")).to_have_text(["My long question"] * 5)


def test_an_answer_links_its_figures_and_files_and_the_meter_compacts(server, model, open_lab):
    source = "import pathlib\n_ = pathlib.Path('plot.svg').write_text(svg)\nprint(100 / 8)"
    svg = '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="40"/>'
    answer = finish(
        "The mean is **12.5**, not 112.57.",
        metrics={"mean": 12.5},
        artifacts=["plot.svg"],
        next_steps=["Plot the median"],
    )
    model.add(run("len('explore')"), run(f"svg = {svg!r}\n{source}"), answer)
    lab = open_lab(server, server.new_notebook("pass"))
    lab.ask("What is the mean?", "Allow all")
    lab.ended()
    card = lab.panel.locator(".oa-answer")
    expect(card.get_by_title("Found in the output of cell [2]")).to_have_text(["12.5", "12.5"])
    expect(card.get_by_title("Not found in any output")).to_have_text("112.57?")
    expect(card.locator("img")).to_have_js_property("naturalWidth", 40)
    card.locator(".oa-figure").first.click()
    lab.until("view.content.activeCellIndex === 2")
    lab.button("Plot the median").click()
    expect(lab.input).to_have_value("Plot the median")
    lab.button("Tidy this turn").click()
    expect(lab.cells).to_have_count(2)

    model.add(Say("It stays 12.5. " + "And so on. " * 300, usage=None), "Yes.", "Objective: the mean.")
    lab.ask("And now?")
    lab.ended("awaiting_user", turn=2)
    expect(lab.turns.last.locator(".oa-figure")).to_have_text("12.5")
    expect(lab.turns.last.locator("footer")).to_contain_text("tokens unknown")
    lab.ask("Sure?")
    lab.ended("awaiting_user", turn=3)
    gauges = lab.panel.locator(".oa-gauges")
    expect(gauges).to_contain_text("≥")
    gauges.get_by_role("meter").click()
    expect(gauges.get_by_role("row", name="System prompt")).to_contain_text(re.compile("[1-9]"))
    lab.button("Compact now").click()
    lab.panel.get_by_text("History compacted").click()
    expect(lab.panel.locator(".oa-compaction")).to_contain_text("Objective: the mean.")

    card.get_by_role("button", name="plot.svg").click()
    expect(lab.page.locator(".jp-ImageViewer")).to_be_visible()


def test_model_text_runs_no_script_and_fetches_nothing(server, model, open_lab):
    bait = f"{server.url}bait"
    text = "\n\n".join(
        [
            f"![pixel]({bait}) [link]({bait}) [script](javascript:window.hacked=1)",
            f'<img src="{bait}" srcset="{bait} 2x" onerror="window.hacked=1"><script>window.hacked=1</script>',
            f'<video poster="{bait}"></video><p style="background:url({bait})">styled</p>',
            f'<style>@import "{bait}";</style><iframe src="{bait}"></iframe>',
            '<button data-commandlinker-command="terminal:create-new">Run</button>',
            rf"$\style{{background:url({bait})}}{{x}}$ $\bbox[background:url({bait})]{{x}}$",
            f'~~~mermaid\nflowchart TD\nA@{{ img: "{bait}" }}\n~~~',
            r"From $5 to $10, with $\frac{\alpha}{2}$ &amp; more.",
        ]
    )
    hold = Hold(text)
    model.add(hold, run("x = 1"), finish(text, findings=[text], next_steps=[text]), "> " * 3000 + "deep")
    lab = open_lab(server, server.new_notebook("pass"))
    fetched = []
    lab.page.on("request", lambda request: fetched.append(request.url))
    lab.ask(f'<img src="{bait}">')
    expect(lab.panel.locator(".oa-draft")).to_contain_text("From $5 to $10")
    hold.release.set()
    lab.ended("awaiting_user")
    lab.ask("Again", "Auto")
    lab.ended(turn=2)
    expect(lab.page.locator(".jp-MarkdownOutput")).to_contain_text("more.")
    lab.ask("Deeper")
    expect(lab.turns.nth(2).locator(".oa-reply")).to_contain_text("deep")
    expect(lab.panel.locator("mjx-container")).to_have_count(3)
    expect(lab.turns.first).to_contain_text("& more.")
    expect(lab.turns.locator("img, video, script, style, iframe, [data-commandlinker-command]")).to_have_count(0)
    expect(lab.turns.first.get_by_role("link", name="script", exact=True)).to_have_count(0)
    expect(lab.turns.first.get_by_role("link", name="pixel")).to_have_attribute("href", bait)
    assert [url for url in fetched if "bait" in url] == []
    assert lab.page.evaluate("window.hacked") is None


def test_the_input_keeps_its_draft_and_ignores_the_enter_of_an_input_method(server, model, open_lab):
    model.add("Heard.", run("print('yours')", "Try this."))
    lab = open_lab(server, server.new_notebook("pass"))
    # Not with `route`, which may let a request go as the page unloads.
    lab.page.evaluate("""() => void (jupyterapp.serviceManager.serverSettings.fetch = request =>
      fetch(request).then(answer => request.url.includes('/prompts?') ? new Promise(() => {}) : answer))""")
    lab.ask("arrived", "Read-only")
    expect(lab.panel.get_by_label("Chats of this notebook")).to_contain_text("arrived")
    lab.ask("on its way")
    expect(lab.input).to_have_value("")
    lab.input.fill("draft ")
    lab.load()
    expect(lab.input).to_have_value("on its way\ndraft ")
    expect(lab.panel.locator(".oa-prompt")).to_have_text("arrived")
    lab.button("New chat").click()
    lab.input.fill("draft ")
    lab.input.press("End")
    keyboard = lab.page.context.new_cdp_session(lab.page)
    keyboard.send("Input.imeSetComposition", {"text": "にほん", "selectionStart": 3, "selectionEnd": 3})
    keyboard.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229})
    keyboard.send("Input.insertText", {"text": "日本"})
    expect(lab.input).to_have_value("draft 日本")
    lab.input.press("Enter")
    lab.ended("awaiting_user")
    expect(lab.panel.locator(".oa-prompt")).to_have_text("draft 日本")
    lab.button("Insert").click()
    lab.shows("pass", "print('yours')")

    lab.button("Edit and branch from here").click()
    lab.page.keyboard.type(" again")
    lab.button("New chat").click()
    expect(lab.turns).to_have_count(0)
    lab.panel.get_by_label("Chats of this notebook").select_option(label="draft 日本")
    expect(lab.turns.get_by_label("Edited message")).to_have_value("draft 日本 again")


def test_without_a_model_jupyterlab_works_and_the_prompt_is_kept(tmp_path, open_lab):
    with LiveServer(tmp_path) as server:
        lab = open_lab(server)
        expect(lab.panel).to_contain_text("No notebook is open")
        lab.path = server.new_notebook("6 * 7")
        lab.command("docmanager:open", path=lab.path)
        lab.execute(0)
        expect(lab.cells.first.locator(".jp-OutputArea-output")).to_have_text("42")
        assert "openai4s" not in lab.save().metadata
        lab.ask("Anyone there?")
        expect(lab.panel.get_by_role("alert")).to_contain_text("model")
        expect(lab.input.or_(lab.panel.locator(".oa-prompt")).first).to_have_text("Anyone there?")


def test_a_disabled_server_extension_is_named_as_the_cause(tmp_path, open_lab):
    config = {"ServerApp": {"jpserver_extensions": {"openai4s_jupyter": False}}}
    with LiveServer(tmp_path, config=config) as server:
        lab = open_lab(server, server.new_notebook("pass"))
        expect(lab.panel).to_contain_text("The openai4s_jupyter server extension is disabled.")
