"""A JupyterLab tab as a user handles it, and the replies of a scripted agent."""

import re
import secrets
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.conftest import require_program
from tests.scripted import Say, call

TIMEOUT_MS = 30_000
CODE = "view.model.sharedModel.cells.filter(cell => cell.cell_type === 'code')"
_VIEW = "[...jupyterapp.shell.widgets('main')].find(widget => widget.context?.path === path)"
# JupyterLab 4.4 hands the focus down from a document to its cell one frame at a time, faster than any user acts.
_COMMAND = """async ([name, args]) => {
  await jupyterapp.commands.execute(name, args);
  for (let frame = 0; frame < 4; frame++) await new Promise(requestAnimationFrame);
}"""
_LOOPBACK_ONLY = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    program = require_program("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        # Emulating a GPU is slower than drawing without one.
        yield playwright.chromium.launch(executable_path=program, args=[*_LOOPBACK_ONLY, "--disable-gpu"])


def run(source, lead=""):
    return f"{lead}\n\n```python\n{source}\n```"


def use(tool, /, **arguments):
    return Say(calls=[call(tool, **arguments)])


def finish(summary="All done.", **fields):
    return use("finalize_response", summary=summary, **fields)


class Lab:
    def __init__(self, page, server, path, app="lab"):
        """`app` is "lab", or "notebooks" for Notebook 7."""
        self.page, self.server, self.path = page, server, path
        self.panel = page.locator("#openai4s-panel")
        self.input = self.panel.get_by_label("Message to the agent")
        self.turns = self.panel.locator(".oa-turn")
        self.steps = self.panel.locator(".oa-step")
        self.approval = self.panel.locator(".oa-approval")
        self.cells = page.locator(".jp-NotebookPanel .jp-CodeCell").filter(visible=True)
        self.dialog = page.locator(".jp-Dialog")
        page.on("dialog", lambda dialog: dialog.accept())
        self._url = f"{server.url}{app}" + f"/workspaces/{secrets.token_hex(4)}" * (app == "lab")
        self._tree = "/tree" * (app == "lab")
        self.load()

    def load(self):
        """Also a reload, which does not depend on JupyterLab having saved its layout."""
        tree = f"{self._tree}/{self.path}" if self.path else ""
        self.page.goto(f"{self._url}{tree}?token={self.server.token}")
        self.page.wait_for_function("window.jupyterapp?.restored.then(() => true)")
        if self.path:
            expect(self.cells.first).to_be_visible()
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)
        self.command("openai4s:open")

    def command(self, name, **arguments):
        self.page.evaluate(_COMMAND, [name, arguments])

    def view(self, script, path=None):
        """Evaluates `script`, in which `view` is the notebook's widget."""
        return self.page.evaluate(f"path => {{ const view = {_VIEW}; return {script}; }}", path or self.path)

    def until(self, script):
        self.page.wait_for_function(f"path => {{ const view = {_VIEW}; return {script}; }}", arg=self.path)

    def button(self, name):
        return self.panel.get_by_role("button", name=name, exact=True)

    def pick(self, picker, option):
        button = self.panel.get_by_role("button", name=re.compile(f"^{picker}: "))
        button.click()
        self.panel.get_by_role("menuitemradio", name=re.compile(f"^{option}")).click()
        expect(button).to_have_text(option)

    def ask(self, text, posture=None):
        if posture:
            self.pick("Approval", posture)
        self.input.fill(text)
        self.input.press("Enter")

    def ended(self, reason="completed", turn=1):
        expect(self.turns.nth(turn - 1)).to_have_attribute("data-stop", reason)

    def sources(self, path=None):
        return self.view(f"{CODE}.map(cell => cell.source)", path)

    def shows(self, *sources):
        expect(self.cells.locator(".cm-content")).to_have_text(list(sources))

    def type_in(self, index, text):
        # Once the language has loaded, JupyterLab redraws the text and can lose the cursor's place.
        self.cells.nth(index).locator(".cm-content[data-language]").click()
        self.page.keyboard.press("Control+End")
        self.page.keyboard.type(text)

    def execute(self, index):
        self.until("view.sessionContext.session?.kernel?.status === 'idle'")
        self.cells.nth(index).locator(".cm-content").click()
        self.command("notebook:run-cell")

    def saved(self):
        """The file, once the tab has saved it of its own accord."""
        self.until("!view.model.dirty")
        expect(self.dialog).to_have_count(0)
        return self.server.read_notebook(self.path)

    def save(self):
        """As the user does. A dialog would keep it from ending."""
        self.view("view.model.collaborative || view.context.save()")
        return self.saved()


def sources_of(notebook):
    return ["".join(cell.source) for cell in notebook.cells if cell.cell_type == "code"]
