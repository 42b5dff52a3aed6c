"""Follow what code does with unknown values, such as a parameter or what a call returns.

Such a value may be any object that is used whole. So each attribute that is taken from an unknown
value is taken from all of those objects.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from jaxcompat._graph import library, reflection, steps, uses
from jaxcompat._graph.children import ATTRIBUTE
from jaxcompat._graph.nodes import Node
from jaxcompat._graph.uses import WHOLE, Step, Use

if TYPE_CHECKING:
    from jaxcompat._graph.survey import Survey

_BY_NAME = (uses.GET, uses.PROBE, uses.SET, uses.INHERIT)
_REFLECTIONS = (uses.VARS, uses.ANY, uses.CLASS, uses.MATCH)
_MOST_USES = 8  # Of one attribute, that are told apart.


class Pool:
    """The objects that are used whole, and what is done with unknown values."""

    def __init__(self) -> None:
        self.whole: list[Node] = []
        self.having: dict[str, list[Node]] = {}  # The objects, by their own attributes.
        self.instances: dict[Node, list[Node]] = {}  # The objects, by class.
        self.providing: dict[str, list[Node]] = {}  # Those classes, by their members.
        self.named: dict[str, list[tuple[str, Use, bool]]] = {}  # The uses of each attribute.
        self.general: list[tuple[Step, Use, bool]] = []  # The steps that name none.
        self.below: dict[str | None, list[tuple[Use, bool]]] = {}  # The uses of what they held.


def apply(survey: Survey, use: Use, assumed: bool) -> None:
    """An unknown value is used so. It may be any of the objects that are used whole."""
    if not ((use.steps or use.aliases or use.inner) and survey.is_new(use, assumed)):
        return
    for step, then in use.steps.items():
        action, key = step
        if action == uses.VARS and (entries := then.keys_read) is not None:
            for name in entries:
                take_name(survey, uses.PROBE, name, WHOLE, assumed)
        elif action in _BY_NAME and key is not None:
            take_name(survey, action, key, then, assumed)
        elif action == uses.LOOK_UP:
            take_name(survey, uses.GET, "get", WHOLE, assumed)
        elif action == uses.IMPORTS:
            take_import(survey, key, then, assumed)
        elif key is uses.WATCHED and survey.is_told and not assumed:
            survey.waiting.setdefault(uses.UNSEEN, []).append(
                (_note, survey, action, None, assumed)
            )
        elif survey.is_new(action, key if action == uses.STORES else None, assumed):
            _note(survey, action, key, assumed)
        apply(survey, then, assumed)
    for alias in use.aliases:
        apply(survey, alias, assumed)
    for code, inner in use.inner:
        survey.once_it_runs(code, assumed, apply, survey, inner)


def take_name(survey: Survey, action: str, name: str, use: Use, assumed: bool) -> None:
    """Take this attribute from each object in the pool, and from those that join it later."""
    if action != uses.SET:
        survey.sought.add(name)
    if action == uses.PROBE:
        survey.probed.add(name)
    if name == "__getattribute__" and action == uses.GET:
        _note(survey, uses.ANY, None, assumed)
    action = uses.GET if action == uses.PROBE else action
    known = survey.pool.named.setdefault(name, [])
    # To use a value whole covers every other use, and keeps the work linear.
    if use.is_whole or len(known) > _MOST_USES or action != uses.GET:
        use = WHOLE
    if (action, WHOLE, assumed) not in known and (action, WHOLE, True) not in known:
        known.append((action, use, assumed))
        having = [*survey.pool.having.get(name, ())]
        having += [
            x for cls in survey.pool.providing.get(name, ()) for x in survey.pool.instances[cls]
        ]
        survey.work += [(steps.take, survey, node, (action, name), use, assumed) for node in having]


def _note(survey: Survey, action: str, key: Any, assumed: bool) -> None:
    survey.facts.add(action)
    if action == uses.STORES:
        survey.stored.add(key)
        for name in list(survey.pool.below) if key is None else [key]:
            survey.work += [(apply, survey, *pair) for pair in survey.pool.below.pop(name, ())]
    elif action == uses.COMPARES:
        apply(survey, reflection.EQUALITY, assumed)
    elif action in _REFLECTIONS and survey.is_new(uses.UNSEEN, action, assumed):
        survey.pool.general.append(task := ((action, None), WHOLE, assumed))
        survey.work += [(steps.take, survey, node, *task) for node in survey.pool.whole]


def admit(survey: Survey, node: Node, cls: Node | None) -> None:
    """Add an object to the pool."""
    node.is_whole = True
    if ATTRIBUTE not in node.held:
        return
    survey.pool.whole.append(node)
    names = [*node.attributes, *(["name"] if node.is_state else node.kind.fields)]
    names += ["__subclasses__"] * issubclass(type(node.obj), type)
    for name in names:
        survey.pool.having.setdefault(name, []).append(node)
    if cls is not None:
        for name in () if cls in survey.pool.instances else cls.attributes:
            survey.pool.providing.setdefault(name, []).append(cls)
        survey.pool.instances.setdefault(cls, []).append(node)
    named = survey.pool.named
    for name in filter(named.__contains__, {*names, *cls.attributes} if cls else names):
        for action, use, assumed in named[name]:
            survey.work.append((steps.take, survey, node, (action, name), use, assumed))
    for task in survey.pool.general:
        survey.work.append((steps.take, survey, node, *task))


def take_import(survey: Survey, name: str, use: Use, assumed: bool) -> None:
    if (module := sys.modules.get(name)) is None:
        survey.imports.append((name, use, assumed))
    elif (node := survey.constant(module)) is None:
        library.use(survey, module, use, assumed)
    else:
        survey.work.append((survey.apply, node, use, assumed))
