"""What `workflow` does and says about a run's worktree."""

import shlex
from argparse import Namespace

from ..workflow.git.pushing import Push, token_in
from ..workflow.git.worktree import Worktree
from ..workflow.state import RunView
from .questions import is_attended
from .terminal import Terminal


async def act(worktree: Worktree, arguments: Namespace) -> None:
    if arguments.action == "deliver":
        await worktree.deliver(keep_both=arguments.keep_both)
    else:
        token, attended = token_in(arguments.token_env), is_attended(arguments)
        await worktree.push(Push(arguments.remote, arguments.branch, arguments.username, token, attended))


def is_undelivered(view: RunView) -> bool:
    return view.git is not None and not view.git.is_delivered


def show_git(view: RunView, notebook: str, terminal: Terminal) -> None:
    if not (git := view.git) or not git.commits:
        return
    terminal.line(f"History: {len(git.commits)} commit{'s' * (len(git.commits) > 1)} in {git.repository}")
    if git.pushed:
        terminal.line(f"Pushed {git.pushed.commit[:8]} to the branch {git.pushed.branch} of {git.pushed.remote}")
    if delivery := git.delivery:
        for conflict in delivery.conflicts:
            terminal.line(f"{conflict.path} {conflict.why}.", "yellow")
        if delivery.more_conflicts:
            terminal.line(f"… and {delivery.more_conflicts:,} more.", "yellow")
        if delivery.done:
            aside = f" Yours were kept, and the run's versions are in {delivery.aside}/." * bool(delivery.aside)
            terminal.line(f"Written back: {delivery.files:,} file{'s' * (delivery.files != 1)}.{aside}", "green")
            return
        terminal.line(f"The write-back has stopped. {delivery.message}".strip(), "yellow")
    terminal.line(f"The run's files are in {git.worktree}")
    if view.status in ("completed", "cancelled"):
        both = " --keep-both" * bool(delivery and delivery.conflicts)
        terminal.line(f"Next: jupyter openai4s workflow deliver {view.id} --notebook {shlex.quote(notebook)}{both}")
