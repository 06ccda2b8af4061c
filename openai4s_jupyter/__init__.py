"""An agent that works in a Jupyter notebook's live kernel."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from openai4s_jupyter.agent.api import Agent, TurnResult, run_task
    from openai4s_jupyter.agent.job_api import Job, Jobs
    from openai4s_jupyter.engine.errors import UserError
    from openai4s_jupyter.share.api import ShareReport, share_notebook
    from openai4s_jupyter.workflow.advice import ask_about_workflow, draft_workflow
    from openai4s_jupyter.workflow.api import WorkflowRun, run_workflow

__all__ = [
    "Agent",
    "Job",
    "Jobs",
    "ShareReport",
    "TurnResult",
    "UserError",
    "WorkflowRun",
    "ask_about_workflow",
    "draft_workflow",
    "run_task",
    "run_workflow",
    "share_notebook",
]
_MODULES = {
    "engine.errors": ("UserError",),
    "agent.api": ("Agent", "TurnResult", "run_task"),
    "agent.job_api": ("Job", "Jobs"),
    "share.api": ("ShareReport", "share_notebook"),
    "workflow.advice": ("ask_about_workflow", "draft_workflow"),
    "workflow.api": ("WorkflowRun", "run_workflow"),
}


def __getattr__(name: str) -> object:
    # Jupyter imports this package at every start, and should not pay for pydantic and httpx then.
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def load_ipython_extension(shell: object) -> None:
    """`%load_ext openai4s_jupyter`, which gives `%%agent`."""
    import_module(f"{__name__}.magic.extension").load(shell)


def _jupyter_server_extension_points() -> list[dict[str, object]]:
    from openai4s_jupyter.server.app import Extension

    return [{"module": "openai4s_jupyter.server.app", "app": Extension}]


def _jupyter_labextension_paths() -> list[dict[str, str]]:
    return [{"src": "labextension", "dest": "openai4s-jupyter"}]
