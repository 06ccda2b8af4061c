"""The command's arguments."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from typing import Any, NoReturn


class _Parser(ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _days(text: str) -> int:
    if not text.isdecimal() or len(text) > 5:
        raise ArgumentTypeError(f"{text!r} is not a number of days")
    return int(text)


def _add_model(command: ArgumentParser) -> None:
    command.add_argument(
        "--model",
        metavar="PROVIDER:NAME",
        help="openai, anthropic, gemini, openai-compatible or a preset such as ollama, then the model's name; "
        "or local; or a profile's name (default: the model chosen in the panel)",
    )
    command.add_argument(
        "--base-url", metavar="URL", help="the endpoint; its key, if it needs one, is OPENAI4S_API_KEY"
    )


def add_turn(command: ArgumentParser) -> None:
    _add_model(command)
    command.add_argument(
        "--approve", choices=("read-only", "ask", "auto", "all"), help="what runs without a question (default: ask)"
    )
    command.add_argument("--max-steps", type=_positive, metavar="N", help="steps in a turn (default: 64)")
    command.add_argument(
        "--context-window", type=_positive, metavar="N", help="tokens (default: what the endpoint says)"
    )
    command.add_argument("--no-tools", action="store_true", help="offer no native tools; the model writes cells only")
    command.add_argument(
        "--vision", action=BooleanOptionalAction, help="whether the model takes images (default: only where known)"
    )


def add_mode(command: ArgumentParser) -> None:
    command.add_argument(
        "--mode", choices=("analysis_run", "reusable_pipeline", "codebase_change"), help="(default: detected)"
    )


def _add_agent(command: ArgumentParser) -> None:
    add_turn(command)
    command.add_argument("--kernel", metavar="NAME", help="a kernelspec (default: the notebook's own)")
    command.add_argument(
        "--isolate",
        action=BooleanOptionalAction,
        help="kernels see only the workspace, granted folders and their software; needs bubblewrap (default: no)",
    )
    command.add_argument("--json", action="store_true", help="run unattended and print one JSON object")


def _add_workflow(workflow: ArgumentParser) -> None:
    actions = workflow.add_subparsers(dest="action", required=True, metavar="ACTION")
    init = actions.add_parser("init", help="write a workflow from a template")
    init.add_argument("file", metavar="FILE", nargs="?", default="workflow.json")
    init.add_argument(
        "--template",
        default="analyse-and-review",
        help="analyse-and-review (default), refine-in-a-loop, idea-to-report",
    )
    draft = actions.add_parser("draft", help="have a model draft a workflow, and print it")
    draft.add_argument("requirement", metavar="REQUIREMENT")
    draft.add_argument("--output", "-o", dest="file", metavar="FILE", help="also write it to this new file")
    ask = actions.add_parser("ask", help="ask a model about a run; nothing is changed")
    ask.add_argument("question", metavar="QUESTION")
    ask.add_argument("--notebook", required=True, metavar="NOTEBOOK")
    ask.add_argument("--run", metavar="RUN", help="its id (default: the notebook's latest)")
    for action in (draft, ask):
        _add_model(action)
        action.add_argument("--json", action="store_true", help="print one JSON object")
    actions.add_parser("schema", help="print the file's JSON Schema")
    actions.add_parser("harnesses", help="list the outside harnesses, and how to install them")
    connect = actions.add_parser("connect", help="show the file's MCP servers, and add them to your connectors")
    connect.add_argument("file", metavar="FILE")
    connect.add_argument("--yes", action="store_true", help="add them")
    validate = actions.add_parser("validate", help="report all faults, and what must be rebound")
    run = actions.add_parser("run", help="start a run")
    for action in (validate, run):
        action.add_argument("file", metavar="FILE")
        action.add_argument(
            "--bind", action="append", default=[], metavar="AGENT.KEY=VALUE", help="such as review.model=NAME; * is all"
        )
        action.add_argument("--use-defaults", action="store_true", help="do without what this installation lacks")
    _add_model(validate)
    run.add_argument("requirement", metavar="REQUIREMENT")
    run.add_argument("--input", action="append", default=[], metavar="PATH", help="copied into user_inputs/")
    run.add_argument("--idle-seconds", type=_positive, metavar="N", help="a cell may be silent (default: 3600)")
    helps = {
        "list": "list a notebook's runs",
        "show": "say where a run stands",
        "events": "print a run's records as JSON Lines",
        "resume": "go on with a run",
        "pause": "let a run rest after the turn that it is in",
        "cancel": "end a run for good",
        "respond": "write to Main, and go on with a run that rests",
        "deliver": "write a run's worktree back to the folder",
        "push": "send a run's commits to a Git remote",
    }
    others = {name: actions.add_parser(name, help=text) for name, text in helps.items()}
    for name, action in {"run": run, **others}.items():
        action.add_argument("--notebook", required=True, metavar="NOTEBOOK")
        if name not in ("run", "list"):
            action.add_argument("run", metavar="RUN", nargs="?", help="its id (default: the notebook's latest)")
    others["respond"].add_argument("--message", "-m", required=True, metavar="TEXT")
    others["respond"].add_argument("--interrupt", action="store_true", help="stop the running turn for it")
    others["deliver"].add_argument(
        "--keep-both", action="store_true", help="put the run's version of each conflict in a new folder"
    )
    others["push"].add_argument("--remote", required=True, metavar="ADDRESS", help="of a repository that exists")
    others["push"].add_argument("--branch", metavar="NAME", help="(default: openai4s/RUN)")
    others["push"].add_argument(
        "--token-env", metavar="NAME", help="the variable with your token (default: Git's own credentials)"
    )
    others["push"].add_argument("--username", metavar="NAME", help="for --token-env, where the host wants one")
    others["events"].add_argument("--after", type=int, default=0, metavar="SEQ")
    others["events"].add_argument("--follow", action="store_true", help="until the run rests")
    for action in (run, others["resume"]):
        action.add_argument("--max-turns", type=_positive, metavar="N", help="from now on (default: 100)")
        action.add_argument("--max-tokens", type=_positive, metavar="N", help="from now on (default: 5,000,000)")
    for action in (run, others["resume"], others["respond"]):
        _add_agent(action)
    for action in (validate, *(others[name] for name in ("list", "show", "pause", "cancel", "deliver", "push"))):
        action.add_argument("--json", action="store_true", help="print one JSON object")


def _add_jobs(jobs: ArgumentParser) -> None:
    actions = jobs.add_subparsers(dest="action", required=True, metavar="ACTION")
    for name, text in {"list": "list them", "log": "print the end of a job's output", "cancel": "end a job"}.items():
        action = actions.add_parser(name, help=text)
        action.add_argument("folder", metavar="FOLDER", help="a notebook, or its folder")
        if name != "list":
            action.add_argument("job", metavar="JOB", help="its id")
        if name == "log":
            action.add_argument("--characters", type=_positive, default=20_000, metavar="N", help="(default: 20,000)")
        action.add_argument("--json", action="store_true", help="print one JSON object")


def parser() -> ArgumentParser:
    root = _Parser(prog="jupyter openai4s", description="An agent that works in a Jupyter notebook.")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    run = commands.add_parser("run", help="run one turn on a notebook")
    run.add_argument("notebook", metavar="NOTEBOOK", help="created if it is missing")
    run.add_argument("prompt", metavar="PROMPT")
    run.add_argument("--continue", dest="resume", action="store_true", help="go on in the notebook's latest chat")
    add_mode(run)
    _add_agent(run)

    log = commands.add_parser("log", help="print a notebook's ledger")
    log.add_argument("notebook", metavar="NOTEBOOK")
    log.add_argument("--json", action="store_true", help="JSON Lines, one record each")

    share = commands.add_parser("share", help="make a Binder bundle of a notebook, and verify it by running it again")
    share.add_argument("notebook", metavar="NOTEBOOK")
    share.add_argument("folder", metavar="FOLDER", help="new, empty or an earlier bundle")
    for flag, meaning in {
        "--minimal": "keep only the cells that the results depend on",
        "--no-transcript": "leave the chat out of the README",
        "--current-environment": "verify with the kernel's own packages, and install nothing",
        "--allow-outside": "run again the cells that use absolute paths, databases, the network or installers",
        "--json": "run unattended and print one JSON object",
    }.items():
        share.add_argument(flag, action="store_true", help=meaning)
    share.add_argument("--kernel", metavar="NAME", help="a kernelspec (default: the notebook's own)")
    share.add_argument("--zip", metavar="FILE", help="also write the bundle as a zip file")
    share.add_argument("--push", metavar="REMOTE", help="if it is verified, commit and push it to this Git address")
    share.add_argument("--branch", default="main", metavar="NAME", help="for --push (default: main)")

    prune = commands.add_parser("prune", help="free the space of unused blobs and old versions of files")
    prune.add_argument("folder", metavar="FOLDER", help="a notebook's folder")
    prune.add_argument(
        "--older-than",
        type=_days,
        metavar="DAYS",
        help="also drop versions older than this, but never a file's latest, or an input as it was first read",
    )
    prune.add_argument("--dry-run", action="store_true", help="only say how much it would free")
    prune.add_argument("--json", action="store_true", help="print one JSON object")

    _add_workflow(commands.add_parser("workflow", help="write, check, run and steer a team of agents"))
    _add_jobs(commands.add_parser("jobs", help="list, read and cancel the long jobs that agents submitted"))

    doctor = commands.add_parser("doctor", help="check the extension, kernel, model and ledger")
    _add_model(doctor)
    return root
