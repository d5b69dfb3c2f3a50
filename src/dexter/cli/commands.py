"""The table of commands, which dispatch, help, completion and the docs all read.

A command's module has `build_parser()` and `main(arguments, stdout)`. Where one module serves
several rows, `build_parser` gets the word that tells them apart, and `arguments` start with it.
"""

import importlib
import re
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dexter.cli.parsing import Parser

COMMANDS = {
    "build": "build a goal unattended, and prove each feature",
    "keepalive": "work through ROADMAP.md unattended, item by item",
    "keepalive install": "have the system start runs here, on a schedule",
    "keepalive stop": "remove the schedule, and end the run that it started",
    "keepalive status": "show the schedule, guards, lock, heartbeat, spend and last records",
    "keepalive pause": "let no loop start another attempt",
    "keepalive resume": "let loops run again",
    "vortex": "improve a score, and keep only real gains",
    "timeline": "see each stage, go back to one, or merge a build",
    "timeline jump": "check out a branch, a commit or a checkpoint such as plan:2",
    "timeline remove": "delete one of Dexter's branches",
    "timeline promote": "merge a branch into the main line, once the checks pass on the result",
    "web": "see what runs have done, and take it back",
    "demo": "watch a small build, with a scripted model",
    "fanout": "run a list of tasks, many at once",
    "worker": "do tasks that other machines send",
    "eval": "measure whether a harness, model or setting does better",
    "login": "store a provider's key, or sign in to it",
    "logout": "remove a provider's key or login",
    "models": "show, update or check the models",
    "models check": "try what a model's real endpoint can do",
    "models update": "fetch today's models and prices",
    "models reset": "go back to the catalog that came with Dexter",
    "local": "run a model on this machine",
    "local start": "start a model in the background, as the provider `local`",
    "local stop": "stop the model",
    "local status": "show the model, its address and its log",
    "usage": "show what was spent, by day, model and project",
    "secret": "keep values that commands use and no model sees",
    "secret set": "store a secret",
    "secret list": "list the secrets, and where each is kept",
    "secret remove": "remove a secret",
    "skills": "list skills, and turn them on and off",
    "skills list": "list the skills that a session here would find",
    "skills enable": "turn skills on",
    "skills disable": "turn skills off",
    "install": "install packages of skills, prompts, themes and extensions",
    "remove": "remove packages",
    "update": "update packages, each within its pin",
    "list": "list the packages",
    "mcp": "add MCP servers, or serve other agents",
    "mcp add": "add a server",
    "mcp remove": "remove a server",
    "mcp list": "start each server, and show its state",
    "mcp login": "sign in to a server",
    "mcp logout": "sign out of a server",
    "mcp trust": "accept the project's .mcp.json as it is",
    "mcp serve": "offer Dexter to other agents",
    "acp": "work in an editor, by the Agent Client Protocol",
    "import": "bring over pi's settings, models, keys and sessions",
    "doctor": "check this installation, and say what is wrong",
    "completion": "print a script that completes commands in bash, zsh or fish",
}
NEAR = 0.8
"""How alike a word and a name must be, by difflib's ratio, for the word to count as a slip."""
_ALIASES = {"uninstall": "remove"}
_PACKAGE_COMMANDS = ("install", "remove", "update", "list")
_MODULES = {"import": "importing"}


def subcommands(name: str) -> dict[str, str]:
    """Each word that can follow the command, with what it does. `dexter` itself is named ""."""
    rows = ((*row.rpartition(" "), does) for row, does in COMMANDS.items())
    return {word: does for parent, _, word, does in rows if parent == name}


def could_be_one(word: str) -> bool:
    """Whether a later release may take it as a command's name."""
    return bool(re.fullmatch(r"[a-z][a-z0-9-]*", word))


def meant_by(word: str) -> str | None:
    """The command or flag of which a word in a command's place is probably a slip."""
    import difflib

    if word in ("help", "version"):
        return f"--{word}"
    names = [name for name in subcommands("") if abs(len(name) - len(word)) <= 1]
    return next(iter(difflib.get_close_matches(word, names, 1, NEAR)), None)


def route(arguments: list[str]) -> tuple[ModuleType, list[str]]:
    """The module that serves a command line, and the arguments of its `main`."""
    first, *rest = arguments or [""]
    first = _ALIASES.get(first, first)
    if first in _PACKAGE_COMMANDS:
        module, rest = "packages", [first, *rest]
    elif first in subcommands(""):
        module = _MODULES.get(first, first)
    else:
        module, rest = "agent", arguments
    return importlib.import_module(f"dexter.cli.{module}"), rest


def parsers() -> "dict[str, Parser]":
    """Of `dexter` itself and of every row. This imports all commands."""
    routes = {name: route(name.split()) for name in ("", *COMMANDS)}
    return {name: module.build_parser(*words) for name, (module, words) in routes.items()}
