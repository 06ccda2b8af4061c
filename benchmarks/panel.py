"""A step with a browser open, beside jupyter-mcp-server, and a long chat: python -m benchmarks.panel [PART…]"""

import itertools
import json
import math
import os
import secrets
import sqlite3
import tempfile
import time
from contextlib import closing, contextmanager
from statistics import median
from unittest.mock import patch

from playwright.sync_api import expect

from openai4s_jupyter.ledger.blobs import STATE_FOLDER
from openai4s_jupyter.ledger.rows import COLUMNS, Rows
from tests.browser.lab import Lab, chromium
from tests.live_server import LiveServer
from tests.remote import Remote

from .figures import compare, report, run_parts
from .instant_model import SUBMIT, fence, instant_model
from .peers import install

STEPS = 12
# So that each step finds the browser at rest, as after a real model's reply.
PAUSE_SECONDS = 0.4
# JupyterLab draws only the cells in view.
VIEWPORT = {"width": 1200, "height": 1600}
_WATCH = """() => {
  window.seen = {};
  new MutationObserver(() => {
    for (const node of document.querySelectorAll('.jp-OutputArea-output')) {
      window.seen[node.textContent.trim()] ??= Date.now();
    }
  }).observe(document.querySelector('.jp-Notebook'), { childList: true, subtree: true, characterData: true });
}"""


def source(step):
    return f"print('output', {step})"


def on_screen(page, sent):
    page.wait_for_function(f"window.seen['output {STEPS - 1}']")
    seen = page.evaluate("window.seen")
    return [seen[f"output {step}"] - moment * 1000 for step, moment in enumerate(sent)]


def our_steps(page, server, model, cells=1):
    """The milliseconds of each step, and the moments at which each cell was sent."""
    sent, model.gaps, model.answered = [], [], None

    def respond(_):
        time.sleep(PAUSE_SECONDS)
        if len(sent) == STEPS:
            return SUBMIT
        sent.append(time.time())
        return fence(source(len(sent) - 1))

    model.respond = respond
    lab = Lab(page, server, server.new_notebook(*(f"x = {number}" for number in range(cells))))
    lab.until("view.sessionContext.session?.kernel?.status === 'idle'")
    page.evaluate(_WATCH)
    lab.ask("Do the task.", "Auto")
    # Playwright's polling would compete with what is measured.
    page.wait_for_timeout(STEPS * PAUSE_SECONDS * 1000)
    lab.ended()
    return [gap * 1000 for gap in model.gaps], sent


def their_steps(page, server):
    def call(name, **arguments):
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        return server.http.post("mcp", json=body).raise_for_status().text

    path = server.new_notebook("x = 0")
    page.goto(f"{server.url}lab/workspaces/{secrets.token_hex(4)}/tree/{path}?token={server.token}")
    expect(page.locator(".jp-Notebook .jp-CodeCell")).to_be_visible()
    page.wait_for_function("jupyterapp.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'")
    call("use_notebook", notebook_name=path, notebook_path=path, mode="connect")
    page.evaluate(_WATCH)
    steps, sent = [], []
    for step in range(STEPS):
        page.wait_for_timeout(PAUSE_SECONDS * 1000)
        sent.append(time.time())
        answer = call("insert_execute_code_cell", cell_index=-1, cell_source=source(step))
        steps.append((time.time() - sent[-1]) * 1000)
        assert f"output {step}" in answer, answer
    return steps, sent


def lab_alone(page, server):
    """The least that anyone could take: a finished cell is added inside the page, with no server and no kernel."""
    lab, sent = Lab(page, server, server.new_notebook("x = 0")), []
    page.evaluate(_WATCH)
    for step in range(STEPS):
        page.wait_for_timeout(PAUSE_SECONDS * 1000)
        output = {"output_type": "stream", "name": "stdout", "text": f"output {step}"}
        cell = json.dumps({"cell_type": "code", "source": source(step), "outputs": [output]})
        sent.append(lab.view(f"[Date.now() / 1000, view.model.sharedModel.addCell({cell})][0]"))
    return median(on_screen(page, sent)[2:])


def measure(browser, take_steps, *given):
    with browser.new_page(viewport=VIEWPORT) as page:
        steps, sent = take_steps(page, *given)
        return median(steps[2:]), median(on_screen(page, sent)[2:])


@contextmanager
def serving():
    with (
        tempfile.TemporaryDirectory() as folder,
        instant_model(None) as model,
        LiveServer(folder, model=model) as server,
        chromium() as browser,
    ):
        yield browser, server, model


def beside_peer(rounds=3):
    python = install("jupyter-mcp-server==2.2.4", "jupyterlab", "jupyter-collaboration", "httpx", "ipykernel")
    with serving() as (browser, ours, model), LiveServer(ours.root.with_name("peer"), python=python) as theirs:
        runs = [
            (measure(browser, our_steps, ours, model), measure(browser, their_steps, theirs)) for _ in range(rounds)
        ]
        with browser.new_page(viewport=VIEWPORT) as page:
            least = lab_alone(page, ours)
    for place, (label, target) in enumerate({"A step, browser open": 1 / 4, "Output on screen": 1 / 2}.items()):
        compare(label, "ms", [[side[place] for side in pair] for pair in runs], "jupyter-mcp-server", target)
    report("  JupyterLab alone, to show a finished cell", least, "ms")


def large_notebook():
    def step(cells):
        with browser.new_page(viewport=VIEWPORT) as page:
            return median(our_steps(page, server, model, cells)[0][2:])

    with serving() as (browser, server, model):
        compare("A step among 1,000 cells", "ms", [(step(1000), step(1))], "among 1", 2)


_OPEN = """chat => new Promise(resolve => {
  const began = performance.now();
  // A timer set in a frame fires once that frame has been painted.
  const look = () => document.querySelector('.oa-conversation').textContent.includes('The last prompt.')
    ? setTimeout(() => resolve(performance.now() - began)) : requestAnimationFrame(look);
  const list = document.querySelector('select.oa-chats');
  list.value = chat;
  list.dispatchEvent(new Event('change', { bubbles: true }));
  requestAnimationFrame(look);
})"""
_SCROLL = """async () => {
  const node = document.querySelector('.oa-conversation'), frames = [];
  for (let last = await new Promise(requestAnimationFrame); frames.length < 100; ) {
    node.scrollTop -= 50;
    const now = await new Promise(requestAnimationFrame);
    frames.push(now - last);
    last = now;
  }
  return frames;
}"""


def seed_chat(server, model, events):
    """Two real turns. The first, of 30 cells, is copied in the ledger until the chat has that many events."""
    counter = itertools.count(1)
    model.respond = lambda _: fence(source(step)) if (step := next(counter)) <= 30 else {"content": "That is all."}
    chat = Remote(server, server.new_notebook("x = 0"))
    chat.turn()
    chat.turn("The last prompt.")
    chat.close()
    server.stop()
    ledger = (server.root / chat.path).with_name(STATE_FOLDER) / "ledger.sqlite"
    with patch.dict(os.environ, server.env), closing(sqlite3.connect(ledger)) as db, db:
        rows, (notebook,) = Rows(), db.execute("SELECT id FROM notebooks").fetchone()
        records = [rows.decode(notebook, row) for row in db.execute(f"SELECT {COLUMNS} FROM events ORDER BY seq")]
        first, last = ([each for each in records if each.chat and each.turn == turn] for turn in (1, 2))
        db.execute("DELETE FROM events")
        seqs = itertools.count(1)
        for turn, copied in enumerate([first] * math.ceil(events / len(first)) + [last], 1):
            for record in copied:
                ids = {key: f"{value}-{turn}" for key, value in record.event if key in ("usage_id", "prompt_id")}
                place = {"seq": next(seqs), "turn": turn, "event": record.event.model_copy(update=ids)}
                row = (notebook, *rows.encode(notebook, record.model_copy(update=place)))
                db.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
        db.execute("UPDATE notebooks SET saved = (SELECT max(seq) FROM events)")
    server.start()
    return chat


def long_chat():
    with serving() as (browser, server, model), browser.new_page(viewport=VIEWPORT) as page:
        chat = seed_chat(server, model, 10_000)
        lab, times = Lab(page, server, chat.path), []
        expect(lab.turns.first).to_be_visible()
        for _ in range(5):
            lab.button("New chat").click()
            expect(lab.turns).to_have_count(0)
            page.wait_for_timeout(1000)
            times.append(page.evaluate(_OPEN, chat.chat))
        report("A chat of 10,000 events opens in", median(times), "ms", 300)
        report("  the longest of 100 frames of scrolling", max(page.evaluate(_SCROLL)), "ms", 50)


if __name__ == "__main__":
    run_parts(peer=beside_peer, large_notebook=large_notebook, long_chat=long_chat)
