"""A bundle's README: the launch badge, the verification report and the transcript."""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote, urlsplit

from ..notebook.markdown import fenced
from .values import CellVerdict, ShareReport

STATUS_WORDS: dict[CellVerdict, str] = {
    "identical": "identical",
    "equal": "equal within tolerance",
    "replayed": "replayed from a recording",
    "different": "different",
    "failed": "failed",
    "not_run": "not run",
}
_BINDER = "https://mybinder.org"
_BADGE = f"[![Launch on Binder]({_BINDER}/badge_logo.svg)]"
# A title may end in the middle of a key, and the search for secrets would not know the rest by its shape.
_CUT_SHORT = re.compile(r"(?<![\w+/=-])[\w+/=-]{12,}(?=…)")
_SCP_STYLE = re.compile(r"(?:[\w.-]+@)?([\w.-]{2,}):(?!//)(.+)")


def launch_link(remote: str, branch: str, notebook: str) -> str | None:
    """A user name or token in the remote's address is left out. A folder on this machine has no link."""
    scp_style = _SCP_STYLE.fullmatch(remote)
    url = urlsplit(f"ssh://{scp_style[1]}/{scp_style[2]}" if scp_style else remote)
    path = url.path.strip("/").removesuffix(".git")
    if not url.hostname:
        return None
    if url.hostname == "github.com":
        repository = f"gh/{quote(path)}"
    elif url.hostname == "gitlab.com":
        repository = f"gl/{quote(path, safe='')}"
    else:
        host = url.netloc.rpartition("@")[2] if url.scheme.startswith("http") else url.hostname
        repository = "git/" + quote(f"https://{host}{url.path}", safe="")
    return f"{_BINDER}/v2/{repository}/{quote(branch, safe='')}?labpath={quote(notebook, safe='')}"


def with_link(readme: str, link: str) -> str:
    return readme.replace(f"{_BADGE}({_BINDER})", f"{_BADGE}({link})", 1)


def readme_of(notebook: str, report: ShareReport, transcript: str) -> str:
    parts = [
        f"# {_plain(notebook.removesuffix('.ipynb'))}",
        f"{_BADGE}({_BINDER})",
        f"Open {_plain(notebook)} and run all its cells. `binder/` sets up Binder. It needs no key and no agent.",
        "## Verification",
        *_verification(report),
        *_list("What was changed for sharing", report.changes),
        *_list("Notes", report.notes),
    ]
    if inputs := [file for file in report.files if file.role == "input"]:
        rows = (f"| {_plain(file.path)} | {file.size:,} | `{file.sha256}` |" for file in inputs)
        parts += ["## Inputs", "\n".join(["| File | Bytes | SHA-256 |", "|---|--:|---|", *rows])]
    if any(file.role == "frame" for file in report.files):
        parts += ["## Child agents", "`frames/` shows what each did. Those notebooks were not run again."]
    parts += _list("Files that the notebook writes", report.regenerated)
    return _CUT_SHORT.sub("", "\n\n".join([*parts, *(["## Transcript", transcript] if transcript else [])])) + "\n"


def _verification(report: ShareReport) -> Iterator[str]:
    if report.verified:
        yield f"**Verified.** A copy of this folder gave the same results, in a new kernel and {report.environment}."
    else:
        yield "**Not verified.** " + (
            f"The replay ran in {report.environment}." if report.environment else "No replay ran."
        )
        yield "\n".join(f"- {_plain(problem)}" for problem in report.problems)
    rows = (f"| {_plain(cell.title)} | {STATUS_WORDS[cell.status]} |" for cell in report.cells)
    yield "\n".join(["| Cell | Result |", "|---|---|", *rows])
    for cell in report.cells:
        if cell.diff:
            yield f"{_plain(cell.title)}\n\n{fenced(cell.diff, 'diff')}"


def _list(heading: str, items: Sequence[str]) -> list[str]:
    return [f"## {heading}", "\n".join(f"- {_plain(item)}" for item in items)] if items else []


def _plain(text: str) -> str:
    return re.sub(r"[\\`*\[\]<|$&]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(text.split()))
