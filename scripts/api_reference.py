"""Write docs/api.md from the docstrings of `edgerun.__all__`: python -m scripts.api_reference"""

import ast
import inspect
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import edgerun
from edgerun.deployment.status import PartStatus, PipelineStatus

PAGE = Path(__file__).parents[1] / "docs/api.md"
INTRODUCTION = """\
# API reference

Every name in `edgerun`, made from its docstrings by `python -m scripts.api_reference`. The keywords in `**options` are
the [model options](models.md#options) where a model is loaded, and the [engine options](engine.md#from-trio) where an
engine is opened. `edgerun.compat` is in [migrating.md](migrating.md).
"""
PARTS = (PartStatus, PipelineStatus)  # Users read these, and never need to import them.
Function = ast.FunctionDef | ast.AsyncFunctionDef


def definition(value: Any) -> Function | ast.ClassDef:
    return ast.parse(inspect.getsource(inspect.unwrap(value))).body[0]


def signature(function: Function, name: str) -> str:
    """Return a call as users write it: with its defaults, and without annotations."""
    arguments = function.args
    arguments.args = [argument for argument in arguments.args if argument.arg != "self"]
    for argument in ast.walk(arguments):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    decorators = " ".join(map(ast.unparse, function.decorator_list))
    returned = ast.unparse(function.returns).strip("'")
    if "property" in decorators:
        return f"{name}: {returned}"
    call = f"{name}({ast.unparse(arguments)})"
    if "contextmanager" in decorators:
        keyword = "async with" if isinstance(function, ast.AsyncFunctionDef) else "with"
        return f"{keyword} {call} as {returned.partition('[')[2].strip(']').strip(chr(39))}"
    if returned.startswith("LoopThread["):
        return f"with {call} as {returned.rpartition(', ')[2].strip(']').strip(chr(39))}"
    if returned.startswith("AbstractAsyncContextManager["):
        return f"async with {call} as {returned.partition('[')[2][:-1]}"
    prefix = "await " if isinstance(function, ast.AsyncFunctionDef) else ""
    return prefix + call + ("" if returned == "None" else f" -> {returned}")


def members(cls: ast.ClassDef) -> Iterator[tuple[str, str]]:
    """Yield the public attributes and methods. An attribute's docstring is the string on the line after it."""
    for statement, following in pairwise([*cls.body, None]):
        if isinstance(statement, ast.AnnAssign) and isinstance(following, ast.Expr):
            yield f"{ast.unparse(statement.target)}: {ast.unparse(statement.annotation)}", following.value.value
        elif isinstance(statement, Function) and statement.name == "__call__":
            yield signature(statement, "task"), ast.get_docstring(statement)
        elif isinstance(statement, Function) and not statement.name.startswith("_"):
            yield signature(statement, statement.name), ast.get_docstring(statement)


def section(name: str, value: Any) -> Iterator[str]:
    node = definition(value)
    yield f"### `{name}`"
    if isinstance(node, Function):
        yield f"`{signature(node, name)}`"
    yield ast.get_docstring(node)
    if isinstance(node, ast.ClassDef):
        items = [f"- `{code}`\\\n  {' '.join(text.split())}" for code, text in members(node)]
        yield from ["\n".join(items)] if items else []


def render() -> str:
    groups = {"Functions": [], "Classes": [], "Errors": []}
    values = {name: getattr(edgerun, name) for name in edgerun.__all__} | {one.__name__: one for one in PARTS}
    for name, value in sorted(values.items()):
        kind = "Functions" if not inspect.isclass(value) else "Errors" if issubclass(value, Exception) else "Classes"
        groups[kind] += section(name, value)
    blocks = [block for title, found in groups.items() for block in (f"## {title}", *found)]
    return INTRODUCTION + "\n" + "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render())
