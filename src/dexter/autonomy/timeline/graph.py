"""The timeline: a column for each branch and a node for each step, from git alone."""

import heapq
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct, structs

from dexter.autonomy.repository import Repository
from dexter.autonomy.timeline import steps
from dexter.autonomy.timeline.branches import SELECTED, Branches, git_of, is_dexters
from dexter.autonomy.timeline.steps import Step
from dexter.system.text import well_formed

VERSION = 1
MAX_COMMITS = 20_000
"""The newest are read, so that a large project's past costs nothing."""


class Node(Step, frozen=True, kw_only=True):
    """Its `parents` are nodes too: the commits between are left out."""

    column: int
    folded: int
    """How many ordinary commits lie between it and its first parent."""


class Branch(Struct, frozen=True):
    name: str
    commit: str
    column: int | None
    """None if all its commits are another branch's too."""
    removable: bool
    remote: bool
    """Only `origin` has it."""


class Timeline(Struct, frozen=True, kw_only=True):
    version: int = VERSION
    main: str | None
    branch: str | None
    """The one that is checked out."""
    head: str | None
    branches: tuple[Branch, ...]
    nodes: tuple[Node, ...]
    """The newest first, and each before its parents."""
    truncated: bool


class _Chain(Struct):
    """Commits along first parents, the newest first."""

    branch: str | None
    steps: list[Step]
    drawn: bool


async def read(repository: Repository) -> Timeline:
    git, branches = git_of(repository), await Branches.of(repository)
    known, here = branches.every, branches.tips
    ours = [name for name in known if is_dexters(name)]
    mains = [branches.main_line([])]
    history: dict[str, Step] = {}
    for _ in range(2):  # only the records say from which branches runs were started
        names = [n for n in dict.fromkeys([*mains, *ours, branches.current]) if n and n in known]
        tips = {*(known[name] for name in names), *filter(None, [branches.head])}
        if history.keys() >= tips:
            break
        history = {s.commit: s for s in await steps.read(git, sorted(tips), f"-{MAX_COMMITS}")}
        old = await steps.read(git, sorted(tips - history.keys()), "--no-walk")
        history |= {step.commit: step for step in old}
        named = (step.main for step in history.values() if step.main in known)
        started = [name for name in dict.fromkeys(named) if name and not is_dexters(name)]
        mains = [branches.main_line(started), *started, *mains]
    names = [n for n in dict.fromkeys(mains) if n and n in known and known[n] in history]
    names += sorted(ours, key=lambda name: (name.startswith(SELECTED), "-aside-" in name, name))
    if branches.current and branches.head and branches.current not in names:
        names.append(branches.current)
    ordered = _children_first(history)
    starts = [*((name, known[name]) for name in names), (None, branches.head or "")]
    chains = _chains(history, starts, ordered)
    columns = {chain.branch: number for number, chain in enumerate(chains)}
    return Timeline(
        main=mains[0] and well_formed(mains[0]),
        branch=branches.current and well_formed(branches.current),
        head=branches.head,
        branches=tuple(
            Branch(
                name=well_formed(name),
                commit=known[name],
                column=columns.get(name),
                removable=is_dexters(name) and name in here,
                remote=name not in here,
            )
            for name in names
        ),
        nodes=_nodes(chains, {commit for _, commit in starts}, ordered),
        truncated=any(p not in history for step in ordered for p in step.parents),
    )


def _children_first(history: Mapping[str, Step]) -> list[Step]:
    """Git's own order otherwise. `--date-order` would read the whole history first."""
    listed, places = list(history.values()), {commit: n for n, commit in enumerate(history)}
    children = Counter(parent for step in listed for parent in step.parents)
    ready, ordered = [n for n, step in enumerate(listed) if not children[step.commit]], []
    while ready:
        ordered.append(step := listed[heapq.heappop(ready)])
        for parent in step.parents:
            children[parent] -= 1
            if not children[parent] and parent in places:
                heapq.heappush(ready, places[parent])
    return ordered


def _chains(
    history: Mapping[str, Step], starts: Sequence[tuple[str | None, str]], ordered: Sequence[Step]
) -> list[_Chain]:
    """A commit belongs to the first branch that has it. What was merged from a branch that is gone
    is drawn only if it holds a record."""
    owners: dict[str, _Chain] = {}
    chains = []
    merged = ((None, step.commit) for step in ordered)
    for number, (branch, commit) in enumerate((*starts, *merged)):
        chain = _Chain(branch, [], number < len(starts))
        while commit in history and commit not in owners:
            owners[commit] = chain
            chain.steps.append(step := history[commit])
            chain.drawn |= step.kind != "commit"
            commit = step.parents[0] if step.parents else ""
        chains += [chain] * bool(chain.steps)
    for chain in reversed(chains):
        for fork in chain.steps[-1].parents[:1]:
            if chain.drawn and fork in owners:
                owners[fork].drawn = True
    return [chain for chain in chains if chain.drawn]


def _nodes(chains: Sequence[_Chain], tips: set[str], ordered: Sequence[Step]) -> tuple[Node, ...]:
    drawn = {step.commit: step for chain in chains for step in chain.steps}
    shown = tips | {fork for chain in chains for fork in chain.steps[-1].parents[:1]}
    for step in drawn.values():
        merged = [parent for parent in step.parents[1:] if parent in drawn]
        if merged or step.kind != "commit":
            shown.update([step.commit, *merged])
    shown &= drawn.keys()
    nodes = {n.commit: n for at, chain in enumerate(chains) for n in _column(chain, at, shown)}
    return tuple(nodes[step.commit] for step in ordered if step.commit in nodes)


def _column(chain: _Chain, column: int, shown: set[str]) -> Iterator[Node]:
    below = [fork for fork in chain.steps[-1].parents[:1] if fork in shown]
    folded = 0
    for step in reversed(chain.steps):
        if step.commit not in shown:
            folded += 1
            continue
        parents = (*below, *(parent for parent in step.parents[1:] if parent in shown))
        fields = structs.asdict(structs.replace(step, parents=parents))
        yield Node(**fields, column=column, folded=folded)
        below, folded = [step.commit], 0
