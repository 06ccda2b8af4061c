"""The `host` object that cells call."""

from __future__ import annotations

import functools
import json
import os
import uuid
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from .bridge import Bridge, CallError, Run
from .jsonable import to_json
from .recorded import _RecordedHost

_MOST_ARGUMENT_BYTES = 16_000_000


def _served(describe: Callable[..., tuple[str, dict[str, Any]]]) -> Callable[..., Any]:
    """Makes a method that names a call into one that makes it, if the agent runs the cell."""

    @functools.wraps(describe)
    def serve(host: Host, /, *args: Any, **kwargs: Any) -> Any:
        method, arguments = describe(host, *args, **kwargs)
        run = host._run()
        if run is None:
            if stand_in := vars(_RecordedHost).get(describe.__name__):
                return stand_in(host, *args, **kwargs)
            return host._replay(describe.__name__, args, kwargs)  # type: ignore[no-untyped-call]
        result = host._ask(run, method, arguments)
        host._record(describe.__name__, args, kwargs, result)
        return result

    return serve


class Host(_RecordedHost):
    """The agent's services. When you run a cell yourself, `llm` and `delegate` return what they returned then."""

    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._pid = os.getpid()

    def submit_output(self, output: Any = None, completion_bullets: Any = (), **report: Any) -> None:
        """Give the final answer, at most 1 MB as JSON. It counts if the cell then ends without an error.

        Keywords: summary, findings, limitations, next_steps, metrics, artifacts, task_status, source_files,
        entry_points, architecture_summary, test_evidence, output_schema.
        """
        run = self._run()
        if run is None:
            return
        try:
            run.submission = to_json({"output": output, "completion_bullets": completion_bullets, **report})
        except ValueError as error:
            raise self.HostError(f"The answer cannot be submitted: {error}.") from None

    @_served
    def call(self, method: str, /, **arguments: Any) -> Any:
        """Call one of the agent's tools by name."""
        return method, arguments

    @_served
    def llm(self, prompt: Any, *, system: str | None = None, max_tokens: int | None = None) -> Any:
        """Ask the model. A list of prompts gives a list of replies."""
        options = {"system": system, "max_tokens": max_tokens}
        return "llm", {"prompt": prompt, **{key: value for key, value in options.items() if value is not None}}

    @_served
    def delegate(self, request: Any, *, wait: bool = True, **terms: Any) -> Any:
        """Give a task to a child agent with a kernel of its own. A list of tasks runs side by side, and gives a list.

        A task is a text, or a dict of `task` and its own terms. Terms: name, specialist, context_summary,
        output_schema, model, kernel, max_steps, private, posture, tools, skill_names, connectors, web. A call with
        a request_id that was used before returns the same children. Each result is a dict with child_id, stop_reason,
        task_status, output, artifacts and usage.
        """
        return "delegate", {"request": request, "wait": wait, **terms}

    @_served
    def children(self) -> Any:
        """The children that you started, as they are now."""
        return "children", {}

    @_served
    def collect(self, child_ids: Any = None, *, timeout: float | None = None) -> Any:
        """Wait for one child, a list or all, for at most `timeout` seconds, and return their results."""
        return "collect", {"child_ids": child_ids, "timeout": timeout}

    @_served
    def send_message(self, child_id: str, message: str) -> Any:
        """A running child reads it before its next step."""
        return "send_message", {"child_id": child_id, "message": message}

    @_served
    def stop_child(self, child_id: str) -> Any:
        """Stop a child and all below it."""
        return "stop_child", {"child_id": child_id}

    @_served
    def continue_child(
        self, child_id: str, message: str | None = None, *, max_steps: int | None = None, wait: bool = True
    ) -> Any:
        """Run a child that has ended again, with its history and a new kernel."""
        return "continue_child", {"child_id": child_id, "message": message, "max_steps": max_steps, "wait": wait}

    @_served
    def materialize(self, child_id: str, paths: Any = None) -> Any:
        """Copy what a private child wrote into the workspace: one file, a list or all. Returns the new versions."""
        return "materialize", {"child_id": child_id, "paths": paths}

    @_served
    def submit_job(self, command: str, request_id: str, *, backend: str = "local", **options: Any) -> Any:
        """Run a shell command as a job that outlives the kernel. Further keywords are options for Slurm."""
        words = " ".join(f"{name}={value}" for name, value in options.items())
        return "job", {"command": command, "request_id": request_id, "backend": backend, "slurm": words}

    @_served
    def read_job(self, job: str = "", *, wait: float = 0) -> Any:
        """A job, by id or request_id, with the end of its log; or all jobs. It waits that many seconds for its end."""
        return "job", {"request_id": job, "wait": wait}

    @_served
    def cancel_job(self, job: str) -> Any:
        return "job", {"request_id": job, "cancel": True}

    @_served
    def remember(self, note: str, *, personal: bool = False) -> Any:
        """Add a line to the workspace's Memory.md, or to the personal one, for later chats."""
        return "remember", {"note": note, "personal": personal}

    @_served
    def read_file(self, path: Any) -> Any:
        return "read_file", {"path": path}

    @_served
    def write_file(self, path: Any, content: str) -> Any:
        return "write_file", {"path": path, "content": content}

    @_served
    def list_dir(self, path: Any = ".") -> Any:
        return "list_dir", {"path": path}

    @_served
    def search_files(self, pattern: str) -> Any:
        return "search_files", {"pattern": pattern}

    @_served
    def save_artifact(self, path: Any, description: str = "") -> Any:
        """Keep a file as it is now, and return that version. Close or flush it first."""
        return "save_artifact", {"path": path, "description": description}

    @_served
    def artifacts(self, path: Any = None) -> Any:
        """The latest version of each file that was written, or all the versions of one. `copy` is where to read it."""
        return "artifacts", {"path": path}

    @_served
    def lineage(self, path: Any, number: int | None = None) -> Any:
        """The files that went into a version of this one, by default its latest."""
        return "lineage", {"path": path, "number": number}

    def __getattr__(self, name: str) -> Any:
        offered = ", ".join(method for method in (*vars(Host), "mcp") if not method.startswith("_"))
        raise AttributeError(f"host has no {name!r}. It has: {offered}.")

    def __repr__(self) -> str:
        return "<openai4s host>"

    def _run(self) -> Run | None:
        if os.getpid() != self._pid:
            raise self.HostError("A forked process cannot call the host. Use threads, or call it in the parent.")
        return self._bridge.calling_run()

    def _ask(self, run: Run, method: str, arguments: dict[str, Any]) -> Any:
        text = json.dumps(arguments, default=self._argument)
        if len(text) > _MOST_ARGUMENT_BYTES:
            raise self.HostError(f"The arguments of {method} are larger than {_MOST_ARGUMENT_BYTES:,} bytes.")
        try:
            return self._bridge.call(run, str(method), text)
        except CallError as error:
            raise self.HostError(str(error)) from None

    def _argument(self, value: Any) -> Any:
        """The text of a generator or of bytes is not what they hold."""
        if isinstance(value, Iterable) and not hasattr(value, "tolist"):
            raise self.HostError(f"The host takes no {type(value).__name__}. Pass a text, a list or a dict.")
        return self._plain(value)  # type: ignore[no-untyped-call]

    def _record(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> None:
        for file in self._files(name, args, kwargs):  # type: ignore[no-untyped-call]
            part = file.with_name(f"{uuid.uuid4().hex}.part")
            try:
                file.parent.mkdir(parents=True, exist_ok=True)
                part.write_bytes(json.dumps(result).encode())
                part.replace(file)
            except OSError as error:
                warnings.warn(f"host.{name} was not recorded, so a re-run will fail: {error}", stacklevel=3)
                return

    def _workspace(self) -> Any:
        if not self._bridge.folder:
            return super()._workspace()  # type: ignore[no-untyped-call]
        if not Path(self._bridge.folder).is_dir():
            raise self.HostError("This kernel cannot see the notebook's folder. Ask the agent to run the cell.")
        return Path(self._bridge.folder)
