"""Judging what a tool call is about to do. Of all that applies, the strictest wins."""

import os
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from dexter.guard.effects import (
    Delegates,
    Deletes,
    Destroys,
    Effect,
    Operates,
    Reads,
    Runs,
    Script,
    UsesSecret,
    Visits,
    Writes,
)
from dexter.guard.places import Places, Zone, real, real_entry, within
from dexter.guard.rules import Rules, rule_for, rule_for_command
from dexter.guard.settings import Mode, PermissionSettings
from dexter.system.text import one_line

_SHOWN_COMMAND_CHARS = 80


class Concern(Struct, frozen=True):
    """Why a call does not simply run."""

    reason: str
    """A sentence without its full stop."""
    rule: str | None = None
    """The allow rule that would lift it, if one can."""
    denied: bool = False
    """Nobody is asked."""


class Verdict(Struct, frozen=True):
    concerns: tuple[Concern, ...]
    effects: tuple[Effect, ...]
    """With each script taken apart."""
    changes: bool
    """The call may change files."""


class Permissions:
    def __init__(
        self,
        places: Places,
        settings: PermissionSettings,
        environment: Callable[[], Mapping[str, str]],
        uncommitted: Callable[[Sequence[Path]], Awaitable[set[Path]]],
        refusal: Callable[[Effect], str | None] = lambda effect: None,
    ) -> None:
        """`uncommitted` picks the paths that hold uncommitted work, and `refusal` gives the
        sandbox's reason against an effect."""
        self.mode: Mode = settings.mode
        self.allowed = Rules(settings.allow, places, forbidding=False)
        self._asked = Rules(settings.ask, places, forbidding=True)
        self._denied = Rules(settings.deny, places, forbidding=True)
        self.places, self._machine, self._environment = places, places.machine, environment
        self._uncommitted, self._refusal = uncommitted, refusal

    async def judge(
        self, tool: str, effects: Iterable[Effect] | None, *, read_only: bool = False
    ) -> Verdict:
        """`effects` is None for a tool that may do anything. `read_only` overrides the mode."""
        mode: Mode = "read-only" if read_only else self.mode
        found = [*self._by_rules("tool", f"The tool {tool} is used", tool)]
        if effects is None:
            allowed = self.allowed.matching("tool", tool)
            found += self._change(mode, f"The tool {tool} may change things", tool, allowed)

        def weigh() -> tuple[tuple[Effect, ...], dict[Path, str | None]]:
            parts = tuple(self._taken_apart(effects or ()))
            self._machine.foresee(_looked_at(parts))
            for effect in parts:
                found.extend(self._concerns(effect, mode, tool))
            return parts, self._at_stake(parts) if mode in ("auto", "ask") else {}

        parts, at_stake = await self._machine.consult(weigh)
        found += await self._losses(at_stake)
        changes = effects is None or any(map(_changes, parts))
        return Verdict(tuple(dict.fromkeys(found)), parts, changes)

    def judge_more(self, tool: str, effects: Iterable[Effect], *, read_only: bool) -> list[Concern]:
        """Further effects of a call that was let run."""
        mode: Mode = "read-only" if read_only else self.mode
        found = (concern for effect in effects for concern in self._concerns(effect, mode, tool))
        return list(dict.fromkeys(found))

    def may_read(self, path: Path) -> bool:
        return not any(self._concerns(Reads(path), self.mode, ""))

    def _taken_apart(self, effects: Iterable[Effect]) -> Iterator[Effect]:
        for effect in effects:
            if isinstance(effect, Script):
                from dexter.guard.shell import effects_of

                yield from effects_of(
                    effect.source, self.places.cwd, self._environment(), self._machine
                )
            else:
                yield effect

    def _concerns(self, effect: Effect, mode: Mode, tool: str) -> Iterator[Concern]:
        if reason := self._refusal(effect):
            yield Concern(reason, denied=True)
        match effect:
            case Reads():
                yield from self._reading(effect, mode)
            case Writes() | Deletes():
                yield from self._writing(effect, mode, tool)
            case Runs():
                yield from self._running(effect, mode, tool)
            case UsesSecret(name):
                what = f"It uses the secret {name}"
                yield from self._by_rules("secret", what, name)
                if mode == "ask" and not self.allowed.matching("secret", name):
                    yield Concern(what, rule_for("secret", name))
            case Destroys(risk):
                allowed, what = self.allowed.matching("tool", tool), f"The tool {tool} {risk}"
                yield from self._change("ask" if mode == "auto" else mode, what, tool, allowed)
            case Visits():
                yield from self._visiting(effect, mode)
            case Operates():
                yield from self._operating(effect, mode, tool)
            case Delegates():
                pass
            case Script():
                raise AssertionError("scripts are taken apart first")

    def _reading(self, effect: Reads, mode: Mode) -> Iterator[Concern]:
        places, path = self.places, real(effect.path, self._machine)
        shown = places.shown(path)
        yield from self._by_rules("read", f"It reads {shown}", str(path), _literal(effect.path))
        if mode == "unrestricted" or self.allowed.matching("read", str(path)):
            return
        if places.holds_keys(path) or places.holds_keys(Path(_literal(effect.path))):
            yield Concern(f"It reads {shown}, which may hold keys", rule_for("read", shown))
        elif effect.below and any(
            within(store, path) and self._machine.exists(store) for store in places.credentials
        ):
            yield Concern(f"It reads all of {shown}, with the keys there", rule_for("read", shown))

    def _writing(self, effect: Writes | Deletes, mode: Mode, tool: str) -> Iterator[Concern]:
        places, path, deletes = self.places, self._target(effect), isinstance(effect, Deletes)
        shown, zone = places.shown(path), places.zone(path)
        what = f"It {'deletes' if deletes else 'writes'} {shown}"
        yield from self._by_rules("write", what, str(path), _literal(effect.path))
        for rules in (self._denied, self._asked) * deletes:
            if rule := rules.below("write", path):
                yield self._ruled(rules, what, rule)
        allowed, rule = self.allowed.matching("write", str(path)), rule_for("write", shown)
        if mode in ("read-only", "unrestricted"):
            yield from self._change(mode, what, rule, allowed)
        elif zone is Zone.PROTECTED or (
            deletes
            and any(within(kept, path) and self._machine.exists(kept) for kept in places.protected)
        ):
            yield Concern(f"{what}, on which git or Dexter's own guards depend")
        elif zone is Zone.OUTSIDE:
            yield from [Concern(f"{what}, which is outside the project", rule)] * (not allowed)
        elif zone is Zone.PROJECT and (why := self._beyond_recall(path, deletes)):
            yield from [Concern(f"{what}, {why}", rule)] * (not allowed)
        else:
            allowed = allowed or self.allowed.matching("tool", tool)
            yield from self._change(
                mode, what, "write(**)" if zone is Zone.PROJECT else rule, allowed
            )

    def _beyond_recall(self, path: Path, deletes: bool) -> str:
        """Why neither git nor a checkpoint is likely to have a copy of this part of the project."""
        places = self.places
        if not self._machine.lexists(path):
            return ""
        if deletes and within(places.home, places.project):
            return "and the working directory holds more than a project"
        return "which may hold the only copy of keys" if places.holds_keys(path) else ""

    def _running(self, command: Runs, mode: Mode, tool: str) -> Iterator[Concern]:
        text = " ".join(command.words)
        shown = f"`{one_line(text, _SHOWN_COMMAND_CHARS)}`"
        yield from self._by_rules("bash", f"It runs {shown}", text)
        allowed = self.allowed.for_command(command)
        rule = None if command.opaque else rule_for_command(command)
        if mode == "unrestricted":
            if command.opaque and (self._denied.has("bash") or self._asked.has("bash")):
                yield Concern(f"{shown} {command.risk}, so the rules cannot be applied to it")
            return
        if command.risk and not allowed:
            yield Concern(f"{shown} {command.risk}", rule)
        if command.changes and (mode == "read-only" or not command.risk):
            allowed = allowed or self.allowed.matching("tool", tool)
            yield from self._change(mode, f"{shown} may change things", rule, allowed)

    def _visiting(self, visit: Visits, mode: Mode) -> Iterator[Concern]:
        what, names = f"It reaches {visit.origin}", _site_names(visit.origin)
        yield from self._by_rules("web", what, *names)
        if visit.private and mode != "unrestricted" and not self.allowed.matching("web", *names):
            yield Concern(f"{what}, which is {visit.private}", rule_for("web", visit.origin))

    def _operating(self, act: Operates, mode: Mode, tool: str) -> Iterator[Concern]:
        where = " in your own browser" * act.signed_in
        what, names = f"It clicks or types on {act.origin}{where}", _site_names(act.origin)
        yield from self._by_rules("browser", what, *names)
        allowed = self.allowed.matching("browser", *names)
        if not act.signed_in:
            allowed = allowed or self.allowed.matching("tool", tool)
        elif mode == "auto":
            mode = "ask"
        yield from self._change(mode, what, rule_for("browser", act.origin), allowed)
        if act.signed_in and act.deed:
            yield Concern(f"It may {act.deed} on {act.origin}, in your name")

    def _at_stake(self, effects: Iterable[Effect]) -> dict[Path, str | None]:
        """What is deleted, with why that is a loss, or None where git must tell."""
        places, machine = self.places, self._machine
        lost: dict[Path, str | None] = {}
        for path in (self._target(e) for e in effects if isinstance(e, Deletes)):
            if within(places.project, path):
                lost[path] = "and so the whole project"
            elif path in places.temporary:
                lost[path] = "which all programs share"
            elif within(path, places.project) and machine.exists(path) and not machine.islink(path):
                lost[path] = None
        return lost

    async def _losses(self, at_stake: Mapping[Path, str | None]) -> list[Concern]:
        lost = {path: why for path, why in at_stake.items() if why}
        if inside := [path for path in at_stake if path not in lost]:
            held = sorted(await self._uncommitted(inside))
            lost |= dict.fromkeys(held, "which holds uncommitted work")
        return [Concern(f"It deletes {self.places.shown(at)}, {why}") for at, why in lost.items()]

    def _target(self, effect: Writes | Deletes) -> Path:
        """A write goes through a symlink, and a deletion does not."""
        resolve = real if isinstance(effect, Writes) else real_entry
        return resolve(effect.path, self._machine)

    def _by_rules(self, kind: str, what: str, *names: str) -> Iterator[Concern]:
        for rules in (self._denied, self._asked):
            if rule := rules.matching(kind, *names):
                yield self._ruled(rules, what, rule)

    def _ruled(self, rules: Rules, what: str, rule: str) -> Concern:
        if rules is self._denied:
            return Concern(f"{what}, which the rule {rule} denies", denied=True)
        return Concern(f"{what}, for which the rule {rule} wants approval")

    @staticmethod
    def _change(mode: Mode, what: str, rule: str | None, allowed: str | None) -> list[Concern]:
        """An ordinary change, which only the stricter modes mind."""
        if mode == "read-only":
            return [Concern(f"{what}, and only reading is allowed now", denied=True)]
        return [Concern(what, rule)] * (mode == "ask" and not allowed)


def _changes(effect: Effect) -> bool:
    if isinstance(effect, Runs):
        return effect.changes
    return isinstance(effect, Writes | Deletes | Delegates | Destroys)


def _looked_at(effects: Iterable[Effect]) -> Iterator[Path]:
    for effect in effects:
        if isinstance(effect, Reads | Writes | Deletes):
            yield from (effect.path, effect.path.parent)


def _site_names(origin: str) -> tuple[str, ...]:
    """A rule may leave out the scheme, or the scheme and the port, or spell out the usual port."""
    scheme, _, place = origin.partition("://")
    host, _, port = place.rpartition(":")
    if port.isdigit():
        return origin, place, host
    usual = ":443" if scheme == "https" else ":80"
    return origin, place, origin + usual, place + usual


def _literal(path: Path) -> str:
    return os.path.normpath(path)
