"""The allow, ask and deny rules of the settings, such as `bash(git push *)`."""

import fnmatch
import glob
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from dexter.guard.effects import Runs
from dexter.guard.places import Places, real, within
from dexter.system.patterns import lazy

_FORM = lazy(r"([\w*-]+)\s*(?:\((.+)\))?", re.DOTALL)
_WITH_PATTERN = {
    "bash": "bash",
    "read": "read",
    "write": "write",
    "edit": "write",
    "secret": "secret",
    "web": "web",
    "browser": "browser",
}
_STAR = lazy(r"(?<!\\)\*")


class Rules:
    """One list of rules. Those that forbid are read broadly, and those that allow narrowly."""

    def __init__(self, texts: Iterable[str], places: Places, *, forbidding: bool) -> None:
        self._places, self._forbidding = places, forbidding
        self._flags = re.DOTALL | (re.IGNORECASE if forbidding else 0)
        self._rules: dict[str, dict[str, re.Pattern[str]]] = {}
        self._roots: dict[str, Path] = {}
        for text in texts:
            self.add(text)

    def add(self, text: str) -> None:
        kind, pattern = parse_rule(text)
        if kind in ("read", "write"):
            expression = self._path_expression(text, pattern)
        elif kind == "bash":
            forms = [" ".join(pattern.split())]
            forms += [_as_meant(forms[0])] * self._forbidding
            forms += [form[:-2] for form in forms if form.endswith(" *")]
            expression = "|".join(map(_wildcards, dict.fromkeys(forms)))
        else:
            expression = _wildcards(pattern)
        flags = self._flags | (re.IGNORECASE if kind == "tool" else 0)
        # A new table, since another call may be judged by the old one in a thread.
        self._rules[kind] = {**self._rules.get(kind, {}), text: re.compile(expression, flags)}

    def __iter__(self) -> Iterator[str]:
        return (text for rules in self._rules.values() for text in rules)

    def has(self, *kinds: str) -> bool:
        return any(kind in self._rules for kind in kinds)

    def matching(self, kind: str, *names: str) -> str | None:
        """The first rule that matches one of the names."""
        rules = self._rules.get(kind, {}).items()
        if kind == "bash" and rules:
            names = tuple(" ".join(name.split()) for name in names)
        return next((text for text, rule in rules if any(map(rule.fullmatch, names))), None)

    def for_command(self, command: Runs) -> str | None:
        if command.opaque and not self._forbidding:
            return None
        return self.matching("bash", " ".join(command.words))

    def below(self, kind: str, folder: Path) -> str | None:
        """A rule for something that exists inside the folder."""
        roots = ((text, self._roots[text]) for text in self._rules.get(kind, ()))
        exists = self._places.machine.exists
        return next((text for text, at in roots if within(at, folder) and exists(at)), None)

    def _path_expression(self, text: str, pattern: str) -> str:
        """As in .gitignore, a bare name counts at any depth, and a folder covers its content."""
        machine = self._places.machine
        if absolute := pattern == "~" or pattern.startswith(("/", "~/")):
            full = machine.home / pattern[2:].lstrip("/") if pattern[0] == "~" else Path(pattern)
            root, names = Path("/"), list(full.parts[1:])
        elif "/" in pattern.rstrip("/"):
            root, names = self._places.project, list(Path(pattern).parts)
        else:
            root, names = self._places.project, ["**", *Path(pattern).parts]
        while names and not _STAR.search(names[0]):
            root /= names.pop(0).replace("\\*", "*")
        # A link in the project must not carry a permission to somewhere else.
        follow = self._forbidding or absolute or pattern.startswith("../")
        self._roots[text] = root = real(root, machine) if follow else root
        steps = (
            "(?:/[^/]+)*" if name == "**" else "/" + "[^/]*".join(map(re.escape, _literals(name)))
            for name in names
        )
        return f"{re.escape(str(root).rstrip('/'))}{''.join(steps)}(?:/.*)?"


def parse_rule(text: str) -> tuple[str, str]:
    """The rule's kind and pattern."""
    form = _FORM.fullmatch(text.strip())
    if form and form[2] is None:
        return "tool", form[1]
    if form and form[1].lower() in _WITH_PATTERN and (pattern := form[2].strip()):
        kind = _WITH_PATTERN[form[1].lower()]
        return kind, _site(text, pattern) if kind in ("web", "browser") else pattern
    raise ValueError(
        f"{text!r} is not a permission rule, such as bash(COMMAND), read(PATH), write(PATH), "
        "secret(NAME), web(SITE), browser(SITE) or a tool's name"
    )


def _site(text: str, pattern: str) -> str:
    """One that could never match is refused, since a user would rely on it."""
    site = re.sub(r"(?<![:/])/\**$", "", pattern.lower())
    if "/" in site.replace("://", "", 1) or not site.isascii():
        raise ValueError(f"{text!r} must name a whole site in ASCII, such as example.com")
    return site


def anchored(text: str, project: Path) -> str:
    """The rule, so written that it means the same in any other project."""
    kind, pattern = parse_rule(text)
    if kind not in ("read", "write") or pattern.startswith(("/", "~")):
        return text
    anywhere = "" if "/" in pattern.rstrip("/") else "**/"
    return f"{rule_for(kind, str(project))[:-1]}/{anywhere}{pattern})"


def rule_for(kind: str, name: str) -> str:
    """The rule that matches just this name."""
    return "{}({})".format(kind, name.replace("*", "\\*"))


def rule_for_command(command: Runs) -> str:
    if not command.stem:
        return rule_for("bash", " ".join(command.words))
    return rule_for("bash", " ".join(command.words[: command.stem]))[:-1] + " *)"


def _as_meant(pattern: str) -> str:
    """For a ban written as the command is typed, or with the `:*` of other agents' rules."""
    program, space, rest = re.sub("[\"']", "", pattern).partition(" ")
    name = program.rpartition("/")[2]
    return re.sub(r":\*$", " *", (name if name.strip("*") else program) + space + rest)


def _literals(pattern: str) -> list[str]:
    return [part.replace("\\*", "*") for part in _STAR.split(pattern)]


def _wildcards(pattern: str) -> str:
    """fnmatch's expressions never backtrack, however long the command."""
    return fnmatch.translate("*".join(map(glob.escape, _literals(pattern))))
