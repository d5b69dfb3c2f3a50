"""Lints each file that the model changes, and adds any faults to that call's result.

dexter -e lint_after_edit.py --lint "ruff check --quiet" --lint-files "*.py"
"""

import shlex
from fnmatch import fnmatch

from dexter import ExtensionAPI, hooks

MAX_CHARS = 4000


def setup(api: ExtensionAPI) -> None:
    async def lint(result: hooks.ToolResult) -> hooks.ToolResult | None:
        command = shlex.split(str(api.flag("lint")))
        if not command or result.is_error or result.name not in ("write", "edit"):
            return None
        path = api.session.cwd / result.arguments["path"]
        if not fnmatch(path.name, str(api.flag("lint-files"))):
            return None
        # An argument list and an absolute path: no file's name becomes shell source or an option.
        done = await api.exec([*command, str(path)])
        if done.code == 0:
            return None
        return result.replace(text=f"{result.text}\n\nThe linter says:\n{done.output[:MAX_CHARS]}")

    api.register_flag("lint", "a command that gets each changed file's path", default="")
    api.register_flag("lint-files", "a glob for the names of the files to lint", default="*")
    api.on(hooks.ToolResult, lint)
