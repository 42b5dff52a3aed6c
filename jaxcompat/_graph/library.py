"""What a user's code reads of JAX, NumPy and Python's library, whose own code is not followed.

Their modules can be patched, and their loggers, mocks and dataclass fields edited. Those are looked
at only when the trace has ended, since a trace itself loads modules, fills mocks, and patches a
name for a while.
"""

from __future__ import annotations

import abc
import builtins
import contextlib
import dataclasses
import functools
import importlib.util
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

import jax

from jaxcompat._graph import anywhere, hidden, nodes, reflection, sources, uses
from jaxcompat._graph.bytecode import names_in
from jaxcompat._graph.children import ATTRIBUTE, MISSING, attributes, instance_dict
from jaxcompat._graph.kinds import is_installed, is_leaf, is_library, kind_of, package_of
from jaxcompat._graph.nodes import Node
from jaxcompat._graph.search import is_data
from jaxcompat._graph.uses import WHOLE, Use
from jaxcompat._graph.values import (
    Answer,
    Identity,
    Members,
    NotRegistered,
    NumpyContents,
    expectation,
    is_plain,
)

if TYPE_CHECKING:
    from jaxcompat._graph.survey import Survey

# Test runners and notebooks swap these all the time, and no result depends on them.
_SWAPPED = {"filters", "showwarning", "stderr", "stdin", "stdout"}
_ENVIRONMENT = {id(x) for name, x in vars(os).items() if name.startswith(("environ", "getenv"))}
_ENVIRONMENT |= {id(os.path.expanduser), id(os.path.expandvars)}


def use(survey: Survey, obj: Any, how: Use, assumed: bool) -> None:
    """Code uses this object of a library's. Some of them look into users' objects."""
    survey.note_source(sources.behind(obj, is_whole=how.is_whole))
    use_what_is_held(survey, obj, how, assumed)
    if reflection.runs_elsewhere(obj):
        survey.facts.add(uses.THREADS)
        survey.work.append((survey.assume_all,))
    elif _can_be_edited(obj):
        _note(survey, obj, how, assumed)
    elif id(obj) in _ENVIRONMENT:
        survey.apply(survey.constant(os.environ), reflection.ENVIRONMENT, assumed)
    elif obj is importlib.import_module and survey.is_told and not assumed:
        survey.waiting.setdefault(uses.UNSEEN, []).append((use, survey, obj, how, assumed))
    elif obj is sys.modules or obj is importlib.import_module:
        names = [key for action, key in how.steps if type(key) is str and action != uses.GET]
        for name in names:
            _ask_for_module(survey, name)
        names += [space.get("__name__", "") for space in survey.namespaces()]
        if obj is not sys.modules and not survey.is_told:
            names += [name for name in list(sys.modules) if not is_installed(name)]
        for name in names:
            survey.apply(survey.constant(sys.modules.get(name)), WHOLE, assumed)
        anywhere.apply(survey, how, assumed)
    elif issubclass(type(obj), abc.ABCMeta):
        survey.abstract[id(obj)] = obj
    elif how.is_whole and (implied := reflection.implied_by(obj)) is not None:
        anywhere.apply(survey, implied, assumed)


def use_what_is_held(survey: Survey, obj: object, how: Use, assumed: bool) -> None:
    """The object may call what it holds, or give that to the code that uses it so."""
    if held := hidden.held_by(obj):
        anywhere.apply(survey, how, assumed)
        for part in held if survey.is_new(hidden, id(obj), assumed) else ():
            use_constant(survey, part, assumed)


def use_constant(survey: Survey, obj: object, assumed: bool) -> None:
    """No path that a guard can take leads to this object, so it keeps the object itself."""
    survey.use_whole(obj, node := survey.constant(obj), assumed)
    if node is None and type(contents := expectation(obj)) is NumpyContents:
        _node_of(survey, obj).edges.setdefault((nodes.CONTENTS, None), contents)


def ask(survey: Survey, obj: object) -> None:
    """Learn its state before the trace can change that."""
    if (questions := hidden.questions_for(type(obj))) and id(obj) not in survey.answers:
        _, answers = survey.answers[id(obj)] = obj, []
        for question in questions:
            with contextlib.suppress(Exception):  # It is closed, say, and tells the trace nothing.
                answers.append((question, Answer(obj, question.about, question.ask)))


def take_answers(survey: Survey) -> None:
    """Guard those that the trace may have asked for too."""
    if not survey.answers:
        return
    codes = [code for code, _ in survey.started.values()]
    codes += [node.code for node in survey.nodes.values() if node.code]  # Some are only assumed.
    named = survey.sought.union(*map(names_in, codes))
    for key, (obj, answers) in survey.answers.items():
        node = survey.nodes.get(key) or _node_of(survey, obj)
        for question, answer in () if node.is_internal else answers:
            if question.names is None or not named.isdisjoint(question.names):
                node.edges[nodes.CONTENTS, question.about] = answer


def _ask_for_module(survey: Survey, name: str) -> None:
    answer = Answer(sys, f"modules[{name!r}]", lambda _: id(sys.modules.get(name)))
    _node_of(survey, sys).edges.setdefault((nodes.CONTENTS, name), answer)


def find(survey: Survey, finder: Callable[..., object], arguments: tuple[Any, ...]) -> None:
    """The trace is about to be given a module or a logger by its name."""
    with contextlib.suppress(Exception):  # The trace gets this error too.
        if finder is importlib.import_module:
            anywhere.take_import(survey, importlib.util.resolve_name(*arguments), WHOLE, False)
        else:
            use(survey, finder(*arguments), WHOLE, False)


def _can_be_edited(obj: object) -> bool:
    cls = type(obj)
    is_record = package_of(cls.__module__) in ("logging", "unittest") or cls is dataclasses.Field
    return (is_record or cls is ModuleType or obj is jax.config) and is_leaf(obj)


def _note(survey: Survey, obj: Any, how: Use, assumed: bool) -> None:
    if not survey.is_new(id(obj), how, assumed):
        return
    survey.library_uses.append((obj, how, assumed))
    for (action, name), then in how.steps.items():
        if action == uses.GET and type(obj) is ModuleType:
            use(survey, vars(obj).get(name), then, assumed)
        elif action == uses.GET and name in reflection.READ_BY_METHODS:
            _note(survey, obj, reflection.READ_BY_METHODS[name], assumed)
    for alias in how.aliases:
        _note(survey, obj, alias, assumed)
    for code, inner in how.inner:
        survey.once_it_runs(code, assumed, _note, survey, obj, inner)


def take_builtin(survey: Survey, name: str, how: Use, assumed: bool) -> None:
    survey.library_names.append((builtins, name, how, assumed))


def observe(survey: Survey, obj: object, step: uses.Step) -> None:
    """`getattr` has taken this step, perhaps from a library's object."""
    if step[0] == uses.PROBE and _can_be_edited(obj):
        _node_of(survey, obj).observed |= {step}
        survey.library_names.append((obj, step[1], WHOLE, False))


def take_attributes(survey: Survey) -> None:
    """Guard all that was noted. What that leads to may give more to do."""
    names, survey.library_names = survey.library_names, []
    for obj, _ in list(survey.answers.values()):  # A future may have got its result since.
        for part in hidden.held_by(obj):
            use_constant(survey, part, False)
    for obj, how, assumed in list(survey.library_uses):
        own, is_module = _own(obj), type(obj) is ModuleType
        for (action, key), then in how.steps.items():
            if action in (uses.GET, uses.PROBE):
                names.append((obj, key, then, assumed))
                if action == uses.PROBE and is_module and key not in own:
                    _node_of(survey, obj).absent |= {key}
            elif action in (uses.ANY, uses.VARS) and (key is None or not survey.is_told):
                _node_of(survey, obj).edges[nodes.CONTENTS, None] = Members(obj)
        if how.is_whole:
            found = survey.sought if obj is jax.config else own.keys() & survey.sought
            names += [(obj, name, WHOLE, assumed) for name in sorted(found)]
            for name in () if is_module else survey.sought & reflection.READ_BY_METHODS.keys():
                _note(survey, obj, reflection.READ_BY_METHODS[name], assumed)
        if "_mock_children" in own:  # A mock keeps there what is not in its `__dict__`.
            _note(survey, obj, reflection.MOCK, assumed)
            anywhere.apply(survey, how, assumed)
    for obj, name, how, assumed in names:
        if obj is jax.config:
            _take_option(survey, name)
        elif name in (own := _own(obj)) and survey.is_new(id(obj), name, how, assumed):
            _take(survey, obj, name, own[name], how, assumed)


def _own(obj: object) -> Any:
    """Its attributes. A module has too many to copy."""
    return instance_dict(obj) if type(obj) is ModuleType else attributes(obj)


def _take(survey: Survey, obj: object, name: str, child: object, how: Use, assumed: bool) -> None:
    if name in _SWAPPED:
        return
    node = _node_of(survey, obj)
    node.attributes[name] = child
    if type(obj) is ModuleType and obj is not builtins and _is_the_librarys(child):
        node.edges[ATTRIBUTE, name] = Identity(child)
    else:
        survey.follow(node, ATTRIBUTE, name, child, how, assumed)


def _take_option(survey: Survey, name: str) -> None:
    """Only some of JAX's options are in the keys of its caches."""
    if name.startswith("jax_") and is_plain(value := getattr(jax.config, name, MISSING)):
        _node_of(survey, jax.config).edges[nodes.NAME, name] = value


def _is_the_librarys(value: Any) -> bool:
    """Whether it is machinery, such as `sys.modules`, and no data or patch of a user's."""
    kind = kind_of(type(value))
    if kind.is_users or kind.is_state or is_leaf(value) or type(value) is functools.partial:
        return False
    if kind.container is not None:
        return not is_data(value)
    return not callable(value) or is_library(getattr(value, "__module__", None) or "builtins")


def _node_of(survey: Survey, obj: object) -> Node:
    """It has only the attributes that are read, and is no part of any model."""
    if (node := survey.constants.get(id(obj))) is None:
        node = survey.constants[id(obj)] = Node(obj, kind_of(type(obj)), {ATTRIBUTE: {}})
        node.is_pinned = True
    return node


def take_registrations(survey: Survey) -> None:
    """A class that `isinstance` has turned down may yet be registered with an abstract one."""
    own = (x.obj for x in survey.nodes.values() if x.is_whole)
    bases = [*survey.abstract.values(), *(x for x in own if issubclass(type(x), abc.ABCMeta))]
    if (refused := NotRegistered(bases)).pairs:
        _node_of(survey, abc).edges[nodes.CONTENTS, None] = refused
