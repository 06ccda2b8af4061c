"""The request that ships `inkernel/` to a kernel, whose environment need not have this package."""

import functools
import hashlib
from importlib.resources import files

from .messages import Fields

# The package's name has its digest, so that it is loaded once and never mistaken for an installed one.
_LOADER = """
import importlib, importlib.util, sys

class Loader:
    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] == package:
            return importlib.util.spec_from_loader(name, self, is_package=name == package)

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        name = module.__name__.partition(".")[2] or "__init__"
        exec(compile(sources[name], f"<openai4s {name}>", "exec"), vars(module))

if package not in sys.modules:
    loader = Loader()
    sys.meta_path.insert(0, loader)
    try:
        importlib.import_module(package + ".start").start()
    except BaseException:
        sys.modules.pop(package, None)
        raise
    finally:
        sys.meta_path.remove(loader)
"""


@functools.cache
def inkernel_sources() -> dict[str, str]:
    modules = sorted(files("openai4s_jupyter.inkernel").iterdir(), key=lambda file: file.name)
    return {file.name[:-3]: file.read_text("utf-8") for file in modules if file.name.endswith(".py")}


@functools.cache
def bootstrap_request() -> Fields:
    """As an expression beside an empty cell, it passes by the user's input transformers and cell hooks."""
    sources = inkernel_sources()
    package = "_openai4s_" + hashlib.sha256(repr(sources).encode()).hexdigest()[:12]
    expression = f"__import__('builtins').exec({_LOADER!r}, {dict(package=package, sources=sources)!r})"  # noqa: C408
    return execute_request("", silent=True) | {"user_expressions": {"bootstrap": expression}}


def execute_request(code: str, *, silent: bool) -> Fields:
    # Stopping on an error would abort the cells that the user has queued.
    fixed = {"user_expressions": {}, "allow_stdin": False, "stop_on_error": False}
    return {"code": code, "silent": silent, "store_history": not silent, **fixed}
