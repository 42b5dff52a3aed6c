"""What each step that code takes from a known object reads of it."""

from __future__ import annotations

import builtins
import collections
import functools
from collections.abc import Sequence
from types import (
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    ModuleType,
    SimpleNamespace,
)
from typing import TYPE_CHECKING, Any

from jaxcompat._graph import anywhere, library, nodes, uses, whole
from jaxcompat._graph.children import (
    ATTRIBUTE,
    ENTRY,
    ITEM,
    KEY,
    MISSING,
    PART,
    TARGET,
    each_child,
    is_namespace,
)
from jaxcompat._graph.kinds import PLAIN, is_installed, is_library_class, kind_of
from jaxcompat._graph.nodes import Node, is_ordinary
from jaxcompat._graph.search import holders_of_states, place_of
from jaxcompat._graph.uses import SEEN, WHOLE, Step, Use
from jaxcompat._graph.values import is_plain

if TYPE_CHECKING:
    from jaxcompat._graph.survey import Survey

_ONLY_WRITE = {"add", "append", "appendleft", "extend", "insert", "update"}
LOGS = {list, set, dict, collections.deque, collections.defaultdict, collections.Counter}
_KEYED = {dict, collections.OrderedDict, collections.defaultdict, collections.Counter}


def take(survey: Survey, node: Node, step: Step, use: Use, assumed: bool) -> None:
    action, key = step
    if action == uses.VARS and (names := use.keys_read) is not None:
        for name in names:
            take_attribute(survey, node, name, WHOLE, assumed, is_probe=True)
        anywhere.apply(survey, use, assumed)
    elif key is uses.WATCHED and survey.is_told and not assumed:
        survey.waiting.setdefault(uses.UNSEEN, []).append((take, survey, node, step, use, assumed))
        anywhere.apply(survey, use, assumed)
    elif action == uses.GLOBAL:
        _take_global(survey, node, key, use, assumed)
    elif action in (uses.GET, uses.PROBE):
        take_attribute(survey, node, key, use, assumed, is_probe=action == uses.PROBE)
    elif action == uses.SET:
        _set_attribute(survey, node, key, assumed)
    elif action == uses.INHERIT:
        _take_inherited(survey, node, key, assumed)
    elif action == uses.RECALL:
        pass  # It counts when the trace has ended.
    elif action == uses.SEARCH:
        take_states(survey, node.obj)
    elif action == uses.MATCH:
        for name in node.attributes.get("__match_args__", ()):
            anywhere.take_name(survey, uses.PROBE, name, WHOLE, assumed)
    elif action == uses.CLASS:
        survey.apply(survey.class_of(node), use, assumed)
        survey.apply(survey.class_of(node), WHOLE, assumed)
    elif action in (uses.VARS, uses.ANY):
        take_all_attributes(survey, node, assumed, with_members=action == uses.ANY)
        anywhere.apply(survey, use, assumed)
    else:
        _take_item(survey, node, action, key, use, assumed)


def _take_global(survey: Survey, node: Node, name: str, use: Use, assumed: bool) -> None:
    space = node.held[ENTRY]
    if not name.isidentifier():  # A tool put it there, as pytest does to explain an `assert`.
        return
    if name in space:
        survey.follow(node, nodes.GLOBAL, name, space[name], use, assumed)
        return
    if not (node.is_internal and hasattr(builtins, name)):  # Nobody adds a `len` to a package.
        node.absent |= {name}
        library.take_builtin(survey, name, use, assumed)
    anywhere.apply(survey, use, assumed)
    if name in ("eval", "exec", "globals"):
        node.has_length = True
        for other in _members(space):
            survey.follow(node, nodes.GLOBAL, other, space[other], WHOLE, assumed)
    library.use(survey, getattr(builtins, name, None), use, assumed)


def take_attribute(
    survey: Survey, node: Node, name: str, use: Use, assumed: bool, is_probe: bool
) -> None:
    """Look where Python would: in the object, in its class, and then in a library's base class."""
    obj, own, cls = node.obj, node.attributes, survey.class_of(node)
    member = MISSING if cls is None else cls.attributes.get(name, MISSING)
    if cls is not None and "__getattribute__" in cls.attributes:
        whole.use(survey, node, assumed)
    if type(member) is MemberDescriptorType or (
        type(member) is GetSetDescriptorType and name in node.kind.fields
    ):  # A slot or a field.
        member = MISSING
    if name in own:
        if issubclass(type(obj), type):
            take_member(survey, None, node, ATTRIBUTE, name, own[name], use, assumed)
        else:
            survey.follow(node, ATTRIBUTE, name, own[name], use, assumed)
        if not hasattr(type(member), "__set__"):
            return
    elif member is not MISSING and not hasattr(type(member), "__set__"):
        node.shadowed |= {name}
    if cls is not None and member is not MISSING:
        take_member(survey, node, cls, ATTRIBUTE, name, member, use, assumed)
        if (is_probe or name in survey.probed) and hasattr(type(member), "__set__"):
            survey.facts.add(uses.CATCHES)  # A property may raise it for any attribute.
    elif node.is_state and name in ("name", "value"):
        _take_from_state(survey, node, name, use, assumed)
    elif not (name in _ONLY_WRITE and type(obj) in LOGS):
        anywhere.apply(survey, use, assumed)
        is_inherited = any(name in vars(base) for base in type(obj).__mro__)
        if name in _slots(obj) or not (is_inherited or node.container is not None):
            node.absent |= {name}
        if cls is not None:
            cls.must_lack([name if is_inherited else "__getattr__"])
        if name in node.kind.fields and not node.is_internal:
            _take_field(survey, node, name, use, assumed)
        elif name == "__subclasses__" and issubclass(type(obj), type):
            survey.follow(node, nodes.SUBCLASSES, None, type.__subclasses__(obj), WHOLE, assumed)
        elif name in ("__eq__", "__repr__") and issubclass(type(obj), SimpleNamespace):
            take_all_attributes(survey, node, assumed, with_members=False)
        passes_it_on = hasattr(type(obj), "__getattr__") or "__getattr__" in own
        if is_inherited or passes_it_on or TARGET in node.held or type(obj) is FunctionType:
            whole.use(survey, node, assumed)
        if TARGET in node.held:  # A proxy takes it from its target.
            anywhere.take_name(survey, uses.GET, name, use, assumed)


def _take_field(survey: Survey, node: Node, name: str, use: Use, assumed: bool) -> None:
    try:
        value, again = (object.__getattribute__(node.obj, name) for _ in range(2))
    except Exception:  # The trace gets this error too.
        return
    if value is again or is_plain(value):  # Some fields make a new object each time.
        survey.follow(node, nodes.FIELD, name, value, use, assumed)


def _take_from_state(survey: Survey, node: Node, name: str, use: Use, assumed: bool) -> None:
    if name == "name":
        survey.edge(node, nodes.NAME, name, node.obj.name)
    elif TARGET in node.held:
        survey.follow(node, TARGET, None, node.held[TARGET][None], WHOLE, assumed)
    anywhere.apply(survey, use, assumed)


def take_member(
    survey: Survey,
    node: Node | None,
    cls: Node,
    way: str,
    key: Any,
    member: Any,
    use: Use,
    assumed: bool,
) -> None:
    """Take a member from a class, for an instance of it or else for the class itself."""
    kind = type(member)
    if not hasattr(kind, "__get__") or (node is None and kind is FunctionType):
        survey.follow(cls, way, key, member, use, assumed)
        return
    anywhere.apply(survey, use, assumed)
    found = survey.edge(cls, way, key, member)
    if found is not None and kind in (property, classmethod):
        part = "__func__" if kind is classmethod else "fget"
        found = survey.edge(found, PART, part, found.held[PART][part])
        node = cls if kind is classmethod else node
    elif found is not None and kind is functools.cached_property:
        found = survey.edge(found, ATTRIBUTE, "func", member.func)
    elif kind is not FunctionType:
        survey.apply(found, WHOLE, assumed)
        found, node = None, None if kind is staticmethod else node
    if found is not None:
        survey.work.append((whole.call, survey, found, (node,), assumed))
    elif node is not None:
        whole.use(survey, node, assumed)


def _set_attribute(survey: Survey, node: Node, name: str | None, assumed: bool) -> None:
    if (cls := survey.class_of(node)) is not None:
        for each in (name, "__setattr__"):
            member = cls.attributes.get(each or "")
            is_hook = each == "__setattr__" or hasattr(type(member), "__set__")
            if member is not None and is_hook and type(member) is not MemberDescriptorType:
                survey.follow(cls, ATTRIBUTE, each, member, WHOLE, assumed)
                whole.use(survey, node, assumed)


def _take_inherited(survey: Survey, node: Node, name: str, assumed: bool) -> None:
    is_class = issubclass(type(node.obj), type)
    if (cls := node if is_class else survey.class_of(node)) is None:
        return
    receiver, bases = None if is_class else node, cls.obj.__mro__
    for place, base in enumerate(bases):
        key = place, name
        if is_library_class(base):
            continue
        if name in vars(base):
            member = vars(base)[name]
            take_member(survey, receiver, cls, nodes.INHERITED, key, member, WHOLE, assumed)
        elif any(name in vars(x) for x in bases[place:]) and not is_installed(base.__module__):
            cls.edges[nodes.INHERITED, key] = MISSING  # It must not come to override it.


def _take_item(survey: Survey, node: Node, action: str, key: Any, use: Use, assumed: bool) -> None:
    cls, items = type(node.obj), node.container
    if action == uses.LOOK_UP and cls not in _KEYED:
        take_attribute(survey, node, "get", WHOLE, assumed, is_probe=False)
    elif cls not in _KEYED and cls not in (list, tuple):
        whole.use(survey, node, assumed)
        anywhere.apply(survey, use, assumed)
    elif action == uses.LENGTH:
        node.has_length = True
    elif action == uses.SET_ITEM or (_is_log(use) and _holds_only_logs(node.obj)):
        pass
    elif key is uses.COMPUTED or (cls not in _KEYED and not _is_in_range(key, items)):
        whole.use(survey, node, assumed)
        anywhere.apply(survey, use, assumed)
    elif cls in _KEYED:
        survey.follow(node, ENTRY, key, items.get(key, MISSING), use, assumed)
    else:
        survey.follow(node, ITEM, key, items[key], use, assumed)


def take_all_attributes(survey: Survey, node: Node, assumed: bool, *, with_members: bool) -> None:
    obj = node.obj
    if ATTRIBUTE in node.held and survey.is_new(node, uses.VARS, with_members, assumed):
        node.has_vars = kind_of(type(obj)).is_users or not callable(obj)  # It may cache.
        if cls := survey.class_of(node) if with_members else None:
            cls.has_vars = True
        own = _members(node.attributes) if is_namespace(obj) else list(node.attributes)
        members = filter(is_ordinary, cls.attributes if cls else ())
        # A field that no code names is not computed, since that could warn or take long.
        for name in [*own, *(name for name in members if name not in node.kind.fields)]:
            if type(name) is str:
                take_attribute(survey, node, name, WHOLE, assumed, is_probe=False)
        if with_members and hasattr(type(obj), "__getattr__"):
            whole.use(survey, node, assumed)


def take_states(survey: Survey, obj: object) -> None:
    """The trace depends on which States are inside this object, unless it made them itself."""
    holders = holders_of_states(obj)
    found = [survey.nodes[key] for key in holders if key in survey.nodes]
    for node in found:
        if node.searched is not None:
            continue
        places = [(way, key, x) for way, key, x in each_child(node.held) if id(x) in holders]
        node.searched = [place_of(way, key) for way, key, _ in places]
        for way, key, child in places:
            if way == KEY or (way == ENTRY and place_of(way, key)[1] is None):
                whole.list_items(survey, node, False)
            else:
                survey.follow(node, way, key, child, SEEN, False)
            found += filter(None, [survey.node(child)])
        if node.is_state:
            whole.use(survey, node, False)


def _members(space: dict[str, Any]) -> list[str]:
    """What a module or a class holds, but for Python's own entries and the modules it imports."""
    return [name for name, x in space.items() if is_ordinary(name) and type(x) is not ModuleType]


def _slots(obj: object) -> list[str]:
    return [name for _, name in kind_of(type(obj)).slots]


def _is_in_range(key: object, items: Sequence[object]) -> bool:
    return type(key) is int and -len(items) <= key < len(items)


def _is_log(use: Use) -> bool:
    """Whether the value is only added to."""
    is_other = use.is_whole or use.is_seen or use.aliases or use.inner
    return not is_other and all(how == uses.GET and key in _ONLY_WRITE for how, key in use.steps)


def _holds_only_logs(container: Any) -> bool:
    values = container.values() if type(container) in _KEYED else container
    return (PLAIN | LOGS).issuperset(map(type, values))
