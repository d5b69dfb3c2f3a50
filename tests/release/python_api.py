"""What the Python API offers, in words that are the same on every version of Python."""

import ast
import dis
import inspect
import itertools
import re
import typing
from importlib import resources

from msgspec import Struct

import dexter
import dexter.testing

_SPECIAL = re.compile("__(a?enter|a?exit|a?iter|call|add|sub|len|bool|getitem)__")
_CATCHABLE = (*dexter.__all__, "Exception")
_CONSTRUCTED = re.compile(
    r"dexter\.(Task|Options|Limits|Tool|ToolOutput|(effects|messages|testing)\.(?!Request)\w+)"
)
"""With the errors, what docs/sdk.md lets a program construct."""


def facts():
    yield from _module("dexter", dexter)
    yield from _module("dexter.testing", dexter.testing)
    yield from _harbor()


def _module(subject, module):
    for name in module.__all__:
        value, own = getattr(module, name), f"{subject}.{name}"
        if inspect.ismodule(value):
            yield from _module(own, value)
        elif inspect.isclass(value):
            yield from _class(own, value)
        elif inspect.isfunction(value):
            yield from _function(own, value)
        else:
            yield own, *_choices(value)


def _class(subject, kind):
    ours = [owner for owner in kind.__mro__ if owner.__module__.startswith("dexter.")]
    bases = (base.__name__ for base in kind.__mro__[1:] if issubclass(base, Exception))
    yield subject, "class", *(f"is={name}" for name in bases if name in _CATCHABLE)
    has_constructor = issubclass(kind, Struct) or any("__init__" in vars(owner) for owner in ours)
    if has_constructor and (_CONSTRUCTED.fullmatch(subject) or issubclass(kind, Exception)):
        yield from _parameters(subject, inspect.signature(kind).parameters.values())
    for name in {name for owner in ours for name in _members(owner)}:
        if name.startswith("_") and not _SPECIAL.fullmatch(name):
            continue
        member = inspect.getattr_static(kind, name, None)
        if isinstance(member, staticmethod | classmethod):
            yield from _function(f"{subject}.{name}", getattr(kind, name))
        elif inspect.isfunction(member):
            yield from _function(f"{subject}.{name}", member, skip=1)
        else:
            settable = isinstance(member, property) and member.fset
            yield f"{subject}.{name}", "attribute", settable and "settable"


def _members(owner):
    """With those that its methods set on `self`."""
    methods = [value for value in vars(owner).values() if inspect.isfunction(value)]
    stored = (
        step.argval
        for method in methods
        for before, step in itertools.pairwise(dis.get_instructions(method))
        if step.opname == "STORE_ATTR" and _last(before.argval) == "self"
    )
    return [*vars(owner), *inspect.get_annotations(owner), *stored]


def _last(loaded):
    """From Python 3.13, one instruction can load two names."""
    return loaded[-1] if isinstance(loaded, tuple) and loaded else loaded


def _function(subject, function, skip=0):
    yield subject, "async" if inspect.iscoroutinefunction(function) else "sync"
    yield from _parameters(subject, list(inspect.signature(function).parameters.values())[skip:])


def _parameters(subject, parameters):
    for position, one in enumerate(parameters):
        if one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            yield (f"{subject} > {'*' if one.kind is one.VAR_POSITIONAL else '**'}",)
        elif not one.name.startswith("_") or one.default is one.empty:
            yield (
                f"{subject} > {position if one.kind is one.POSITIONAL_ONLY else one.name}",
                one.kind is not one.KEYWORD_ONLY and f"position={position}",
                one.kind is not one.POSITIONAL_ONLY and "keyword",
                "required" if one.default is one.empty else "optional",
                *_choices(one.annotation),
            )


def _choices(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return [f"choice={value}" for value in typing.get_args(annotation)]
    return [choice for part in typing.get_args(annotation) for choice in _choices(part)]


def _harbor():
    """From the source, since Harbor is not installed. The methods are Harbor's to name."""
    tree = ast.parse((resources.files("dexter") / "harbor.py").read_text("utf-8"))
    classes = {node.name: node.body for node in tree.body if isinstance(node, ast.ClassDef)}
    assigned = (node for node in classes["Dexter"] if isinstance(node, ast.Assign))
    model = next(node.value.id for node in assigned if node.targets[0].id == "options_model")
    yield "dexter.harbor:Dexter", "class"
    for option in (node for node in classes[model] if isinstance(node, ast.AnnAssign)):
        bare = not option.value or re.match(
            r"Field\((?!default)(\w+=|\))", ast.unparse(option.value)
        )
        yield f"dexter.harbor:Dexter > {option.target.id}", "required" if bare else "optional"
