"""Read from a function's bytecode which values it uses, and how.

Only chains such as `self.config.rate` and `SETTINGS["gain"]` are followed, on a model of the top
of Python's stack. At a jump, or at any instruction that is not known here, all that is on the
stack counts as used whole. So a later Python can cost precision, and not correctness.
"""

from __future__ import annotations

import dis
from collections.abc import Callable
from types import CodeType
from typing import Any, NamedTuple

from jaxcompat._graph import uses
from jaxcompat._graph.kinds import is_installed, remembered
from jaxcompat._graph.uses import COMPUTED, WATCHED, Step, Use, Uses, Watch


class _Place(NamedTuple):
    """A value on the stack: a variable, or one step from another value."""

    of: Use
    step: Step | None = None
    path: tuple[str, ...] = ()  # Where a running frame shows it: a variable, and attributes.

    def use(self) -> Use:
        return self.of if self.step is None else self.of.step(*self.step)


class _Constant(NamedTuple):
    value: Any


class _Updated(NamedTuple):
    """The result of `+=`, which is no read if it goes straight back to where it came from."""

    place: _Place


_Value = _Place | _Constant | _Updated

_BUILTINS = frozenset({"getattr", "hasattr", "len", "repr", "setattr", "str", "type", "vars"})
_TEXT = ("__format__", "__repr__", "__str__")
_SEE_VARIABLES = {(uses.GLOBAL, "eval"), (uses.GLOBAL, "locals")}
_CATCH_ALL = {"AttributeError", "BaseException", "Exception"}
_ANCESTRY = {"isinstance", "issubclass", "mro", "super", "__base__", "__bases__", "__mro__"}
_IDLE = {"COPY_FREE_VARS", "EXTENDED_ARG", "KW_NAMES", "MAKE_CELL", "NOP", "PRECALL", "PUSH_NULL"}
_CALLS = {"CALL", "CALL_FUNCTION", "CALL_METHOD"}
_VARIABLE_LOADS = {"LOAD_FAST", "LOAD_FAST_BORROW", "LOAD_FAST_CHECK", "LOAD_DEREF"}
_JOINED = {  # From Python 3.13, two instructions in one.
    "LOAD_FAST_LOAD_FAST": ("LOAD_FAST", "LOAD_FAST"),
    "LOAD_FAST_BORROW_LOAD_FAST_BORROW": ("LOAD_FAST", "LOAD_FAST"),
    "STORE_FAST_LOAD_FAST": ("STORE_FAST", "LOAD_FAST"),
    "STORE_FAST_STORE_FAST": ("STORE_FAST", "STORE_FAST"),
}
_OLD_SPELLINGS: dict[str, list[tuple[str, Any]]] = {  # Python 3.10's.
    "DUP_TOP": [("COPY", 1)],
    "DUP_TOP_TWO": [("COPY", 2), ("COPY", 2)],
    "ROT_TWO": [("SWAP", 2)],
    "ROT_THREE": [("SWAP", 3), ("SWAP", 2)],
    "LOAD_CLOSURE": [("LOAD_CONST", None)],
}

_known: Callable[[CodeType], dict[frozenset[str], Uses]] = remembered(lambda code: {})


@remembered
def names_in(code: CodeType) -> list[str]:
    """The attributes and globals that this code names, with those of the functions inside it."""
    inner = [name for x in code.co_consts if type(x) is CodeType for name in names_in(x)]
    return [*code.co_names, *inner]


def uses_in(code: CodeType, namespace: dict[str, Any]) -> Uses:
    """`namespace` is the function's globals, which may hide a builtin."""
    hides_none = namespace.keys().isdisjoint(_BUILTINS)
    builtins = _BUILTINS if hides_none else _BUILTINS.difference(namespace)
    known = _known(code)
    if builtins not in known:
        known[builtins] = _Reader(code, namespace, builtins).uses
    return known[builtins]


class _Reader:
    def __init__(self, code: CodeType, namespace: dict[str, Any], builtins: frozenset[str]):
        self._code, self._builtins = code, builtins
        self._stack: list[_Value] = []
        self._is_raising, self._package = False, str(namespace.get("__package__"))
        self._is_installed = is_installed(namespace.get("__name__"))
        self._cells = {*code.co_cellvars, *code.co_freevars}
        self._variables = {name: Use() for name in (*code.co_varnames, *self._cells)}
        self._module, self._unknown = Use(), Use()
        self._anything = _Place(self._unknown)
        variables = list(self._variables.values())
        parameters = variables[: code.co_argcount]
        self.uses = Uses(parameters, self._variables, self._module, self._unknown, [])
        starred = bool(code.co_flags & 4) + bool(code.co_flags & 8)  # *args and **kwargs
        count = code.co_argcount + code.co_kwonlyargcount + starred
        self._unknown.aliases += variables[code.co_argcount : count]
        self._watches: list[tuple[Watch, Use]] = []
        self._read_instructions()
        for watch, use in self._watches:
            if watch.action != uses.VARS or use.keys_read is None:
                self.uses.watches.append(watch)
        for inner in code.co_consts:
            if isinstance(inner, CodeType):
                self._link(inner, uses_in(inner, namespace))
            elif type(inner) is str and not {"format", "format_map"}.isdisjoint(code.co_names):
                for name in uses.attributes_in(inner):
                    self._unknown.step(uses.GET, name).is_whole = True
        if "super" in code.co_names and code.co_argcount:
            variables[0].is_whole = True
            for name in code.co_names:
                variables[0].step(uses.INHERIT, name).is_whole = True
        for variable in variables if not _SEE_VARIABLES.isdisjoint(self._module.steps) else ():
            variable.is_whole = True
        if not _CATCH_ALL.isdisjoint(code.co_names):
            self._unknown.step(uses.CATCHES)
        if not _ANCESTRY.isdisjoint(code.co_names):
            self._unknown.step(uses.RELATES)
        for name in code.co_consts if "__import__" in code.co_names else ():
            if type(name) is str:
                self._unknown.step(uses.IMPORTS, name).is_whole = True

    def _link(self, code: CodeType, inner: Uses) -> None:
        self._module.inner.append((code, inner.module))
        self._unknown.inner += [(code, use) for use in (inner.unknown, *inner.parameters)]
        for name in self._variables.keys() & code.co_freevars:
            variable = self._variables[name]
            variable.inner.append((code, inner.variables[name]))
            if name not in self._code.co_freevars:
                variable.is_seen = True
                self._unknown.aliases += [variable] * _assigns(code, name)

    def _read_instructions(self) -> None:
        last, instructions = "", list(dis.get_instructions(self._code))
        self._unsteady = _unsteady_variables(instructions)
        raising = _before_a_raise(instructions)
        for x in instructions:
            self._is_raising = x.offset in raising
            if x.is_jump_target:
                self._flush()
            is_handler = last == "PUSH_EXC_INFO" or (x.is_jump_target and x.opname == "POP_TOP")
            if is_handler and x.opname == "POP_TOP":  # A bare `except:`.
                self._unknown.step(uses.CATCHES)
            last = x.opname
            if x.opname in _JOINED:
                for name, argument in zip(_JOINED[x.opname], x.argval, strict=True):
                    self._run(name, argument, x)
            else:
                for name, argument in _OLD_SPELLINGS.get(x.opname) or [(x.opname, x.argval)]:
                    self._run(name, argument, x)

    def _run(self, name: str, argument: Any, x: dis.Instruction) -> None:
        if not (name in _IDLE or self._load(name, argument, x) or self._store(name, argument)):
            self._operate(name, argument, x)

    def _load(self, name: str, argument: Any, x: dis.Instruction) -> bool:
        stack = self._stack
        if x.opcode in dis.hasname and argument in ("format", "repr"):
            self._shows()
        if name in _VARIABLE_LOADS:
            is_the_cell_itself = name != "LOAD_DEREF" and argument in self._cells
            is_skipped = is_the_cell_itself or argument == "__class__"  # That is for `super`.
            stack.append(self._anything if is_skipped else self._variable(argument))
        elif name == "LOAD_GLOBAL":
            stack.append(_Place(self._module, (uses.GLOBAL, argument)))
        elif name in ("LOAD_CONST", "LOAD_SMALL_INT"):
            stack.append(_Constant(argument))
        elif name == "LOAD_COMMON_CONSTANT":
            stack.append(_Constant(-1 if x.argrepr == "-1" else None if x.argrepr == "None" else x))
        elif name in ("LOAD_ATTR", "LOAD_METHOD") and argument in ("__class__", "__dict__"):
            action = uses.CLASS if argument == "__class__" else uses.VARS
            value = stack.pop() if stack else self._anything
            stack.append(self._part(value, action))
        elif name in ("LOAD_ATTR", "LOAD_METHOD"):
            path = _path(stack[-1], argument) if stack else ()
            stack.append(_Place(self._pop_use(), (uses.GET, argument), path))
        elif name == "IMPORT_NAME":
            stack.append(_Place(self._unknown, (uses.IMPORTS, self._imported(argument))))
        elif name == "IMPORT_FROM" and stack:
            stack.append(_Place(self._use(stack[-1]), (uses.GET, argument)))
        elif name == "POP_TOP" and stack and type(stack[-1]) is _Place:
            self._pop_use().is_seen = True
        elif name == "BINARY_SUBSCR" or (name == "BINARY_OP" and x.argrepr == "[]"):
            key = self._pop_key()
            stack.append(_Place(self._pop_use(), (uses.INDEX, key)))
        else:
            return False
        return True

    def _imported(self, name: str) -> str:
        """The module that an `import` puts on the stack."""
        level, names = ([0, None] + [getattr(x, "value", None) for x in self._stack])[-2:]
        del self._stack[-2:]
        if type(level) is int and level:
            name = ".".join(filter(None, [self._package.rsplit(".", level - 1)[0], name]))
        return name if names else name.partition(".")[0]

    def _store(self, name: str, argument: Any) -> bool:
        if name in ("STORE_FAST", "STORE_DEREF") and argument not in self._code.co_freevars:
            self._pop_use().aliases.append(self._variables[argument])
        elif name == "STORE_DEREF":
            self._unknown.step(uses.STORES, argument)
            self._put(self._variable(argument))
        elif name == "STORE_GLOBAL":
            self._unknown.step(uses.STORES, argument)
            self._put(_Place(self._module, (uses.GLOBAL, argument)))
        elif name in ("STORE_ATTR", "DELETE_ATTR"):
            self._unknown.step(uses.STORES, argument)
            path = _path(self._stack[-1], argument) if self._stack else ()
            (holder := self._pop_use()).step(uses.SET, argument)
            if name == "STORE_ATTR":
                self._put(_Place(holder, (uses.GET, argument), path))
        elif name == "STORE_SUBSCR":
            key, container = self._pop_key(), self._pop_use()
            container.step(uses.SET_ITEM)
            self._put(_Place(container, (uses.INDEX, key)))
        else:
            return False
        return True

    def _put(self, place: _Place) -> None:
        if self._stack and type(top := self._stack[-1]) is _Updated and top.place == place:
            self._stack.pop()
            place.use().is_counted = True
        else:
            self._pop_whole()

    def _operate(self, name: str, argument: Any, x: dis.Instruction) -> None:
        stack = self._stack
        if name == "COPY" and argument <= len(stack):
            stack.append(stack[-argument])
        elif name == "SWAP" and argument <= len(stack):
            stack[-1], stack[-argument] = stack[-argument], stack[-1]
        elif name in _CALLS:
            if not (argument < len(stack) and self._call_builtin(argument)):
                self._combine(argument + 1)
        elif name in ("CALL_KW", "CALL_FUNCTION_KW"):
            self._combine(argument + 2)
        elif name in ("BUILD_LIST", "BUILD_STRING", "BUILD_TUPLE"):
            self._combine(argument)
        elif name == "LOAD_SUPER_ATTR":
            self._combine(3)
            stack[-1] = _Place(self._unknown, (uses.GET, argument))
        elif name == "BINARY_OP" or name in ("BINARY_ADD", "INPLACE_ADD", "INPLACE_SUBTRACT"):
            self._pop_whole()
            is_update = x.argrepr in ("+=", "-=") or name.startswith("INPLACE")
            if is_update and stack and type(top := stack[-1]) is _Place:
                stack[-1] = _Updated(top)
            else:
                self._combine(1)
        elif name.startswith("FORMAT_") or name == "CONVERT_VALUE":
            has_spec = name == "FORMAT_WITH_SPEC" or (name == "FORMAT_VALUE" and (x.arg or 0) & 4)
            if has_spec:
                self._pop_whole()
            self._as_text(self._pop_use(), may_be_repr=not has_spec)
            stack.append(self._anything)
        elif name == "CONTAINS_OP" and stack[1:] and (key := _key(stack[-2])) is not COMPUTED:
            self._pop_use().step(uses.HAS, key).is_seen = True
            self._combine(1)
        elif name == "IS_OP" and stack[-1:] == [_Constant(None)]:
            stack.pop()
            self._pop_use().is_seen = True
            stack.append(self._anything)
        else:
            if name.startswith("POP_JUMP") and name.endswith("NONE"):
                self._pop_use().is_seen = True
            self._note_other(name, argument, x)
            self._flush()

    def _note_other(self, name: str, argument: Any, x: dis.Instruction) -> None:
        constants = [value.value for value in self._stack[-2:] if type(value) is _Constant]
        if name in ("COMPARE_OP", "CONTAINS_OP", "IS_OP"):
            if not constants:
                self._unknown.step(uses.IDENTIFIES if name == "IS_OP" else uses.COMPARES)
                for value in self._stack[-2:] if name == "COMPARE_OP" else ():
                    self._use(value).step(uses.GET, "__eq__").is_whole = True
        elif name == "MATCH_CLASS":
            self._unknown.step(uses.RELATES)
            if argument:
                self._use([self._anything, *self._stack][-2:][0]).step(uses.MATCH)
            for attribute in constants[-1] if constants else ():
                self._unknown.step(uses.PROBE, attribute).is_whole = True
        elif x.opcode in dis.hasname:
            self._unknown.step(uses.GET, argument).is_whole = True
            if name.startswith("LOAD"):  # As in the body of a class.
                self._module.step(uses.GLOBAL, argument).is_whole = True
        elif name.startswith(("LOAD", "STORE")) and x.opcode in (*dis.haslocal, *dis.hasfree):
            for variable in argument if isinstance(argument, tuple) else [argument]:
                self._variables[variable].is_whole = True
                self._unknown.aliases.append(self._variables[variable])

    def _call_builtin(self, count: int) -> bool:
        """Follow a call that only looks into its first argument."""
        callee, *arguments = self._stack[-count - 1 :]
        if type(callee) is not _Place or callee.step is None or not arguments:
            return False
        (action, name), first = callee.step, arguments[0]
        if callee.step == (uses.GET, "get") and (key := _key(first)) is not COMPUTED:
            callee.of.step(uses.LOOK_UP, key).is_whole = True
            arguments.append(self._anything)
        elif callee.step == (uses.GET, "__getattribute__") and self._code.co_argcount:
            owner = first if count == 2 else self._variable(self._code.co_varnames[0])
            self._use(owner).step(*self._raw_attribute(owner, arguments[-1])).is_whole = True
            arguments.append(first)
        elif action == uses.GLOBAL and name in self._builtins and type(first) is _Place:
            callee.use()  # It must stay the builtin.
            if name == "type" and count == 1:
                self._stack[-2:] = [self._part(first, uses.CLASS)]
                return True
            self._look_into(name, first, *arguments[1:])
        else:
            return False
        for value in arguments[1:]:
            self._use(value).is_whole = True
        self._stack[-count - 1 :] = [self._anything]
        return True

    def _raw_attribute(self, owner: _Value, name: _Value) -> Step:
        """The step of `object.__getattribute__(owner, name)`, a call that we are not told of."""
        if type(key := _key(name)) is str:
            return uses.GET, key
        if len(path := _path(name)) == 1 and path[0] not in self._unsteady:
            return self._reflect(owner, uses.ANY, name, is_call=False)
        return uses.ANY, None

    def _look_into(self, builtin: str, value: _Place, *others: _Value) -> None:
        use, key = value.use(), _key(others[0]) if others else None
        name = key if type(key) is str else None
        if builtin in ("repr", "str"):
            self._as_text(use)
        elif builtin == "setattr":
            self._unknown.step(uses.STORES, name)
            use.step(uses.SET, name)
        elif builtin == "len":
            use.step(uses.LENGTH)
        elif builtin == "type":
            use.is_whole = True
        elif name is None:
            action = uses.VARS if builtin == "vars" else uses.ANY
            use.step(*self._reflect(value, action, *others[:1], is_call=True)).is_whole = True
        else:
            result = use.step(uses.PROBE if others[1:] or builtin == "hasattr" else uses.GET, name)
            result.is_seen = True
            result.is_whole |= builtin == "getattr"

    def _part(self, value: _Value, action: str) -> _Place:
        """The value's class, or its `__dict__`."""
        step = self._reflect(value, action, is_call=False)
        return _Place(
            self._use(value), step, _path(value, "__class__") if action == uses.CLASS else ()
        )

    def _reflect(
        self, value: _Value, action: str, name: _Value | None = None, *, is_call: bool
    ) -> Step:
        """We see a function's variables as it starts, returns, and calls `getattr` or `vars`."""
        path, key = _path(value), _path(name)
        is_steady = bool(path) and path[0] not in self._unsteady and set(path[1:]) <= {"__class__"}
        if not (path and (is_call or is_steady)):
            return action, None
        watch = Watch(path[0], path[1:], action, key[0] if len(key) == 1 else None)
        self._watches.append((watch, self._use(value).step(action, WATCHED)))
        return action, WATCHED

    def _as_text(self, use: Use, *, may_be_repr: bool = True) -> None:
        use.is_whole = True
        if may_be_repr:
            self._shows()
        for name in () if self._is_raising else _TEXT:  # An error's wording is no result.
            use.step(uses.GET, name).is_whole = True

    def _shows(self) -> None:
        if not (self._is_raising or self._is_installed):
            self._unknown.step(uses.SHOWS)

    def _variable(self, name: str) -> _Place:
        return _Place(self._variables[name], None, (name,))

    def _use(self, value: _Value) -> Use:
        if isinstance(value, _Place):
            return value.use()
        if isinstance(value, _Updated):
            value.place.use().is_whole = True
        return self._unknown

    def _pop_use(self) -> Use:
        return self._use(self._stack.pop()) if self._stack else self._unknown

    def _pop_whole(self) -> None:
        self._pop_use().is_whole = True

    def _pop_key(self) -> Any:
        key = _key(self._stack[-1]) if self._stack else COMPUTED
        self._pop_whole()
        return key

    def _combine(self, count: int) -> None:
        for _ in range(count):
            self._pop_whole()
        self._stack.append(self._anything)

    def _flush(self) -> None:
        while self._stack:
            self._pop_whole()


def _path(value: _Value | None, *more: str) -> tuple[str, ...]:
    return (*value.path, *more) if type(value) is _Place and value.path else ()


def _key(value: _Value) -> Any:
    return value.value if type(value) is _Constant and type(value.value) in (int, str) else COMPUTED


def _unsteady_variables(instructions: list[dis.Instruction]) -> set[str]:
    """Those that may hold a value which is there neither at the start nor at the end."""
    jumps = [x for x in instructions if "JUMP" in x.opname and x.argval <= x.offset]
    seen, unsteady = set(), set()
    for x in instructions:
        if x.opname.startswith(("STORE_FAST", "STORE_DEREF", "DELETE_FAST")):
            is_in_a_loop = any(jump.argval <= x.offset <= jump.offset for jump in jumps)
            names = x.argval if isinstance(x.argval, tuple) else [x.argval]
            for name in names[:1] if "LOAD" in x.opname else names:
                if is_in_a_loop or name in seen:
                    unsteady.add(name)
                seen.add(name)
    return unsteady


def _before_a_raise(instructions: list[dis.Instruction]) -> set[int]:
    """The offsets from which the code runs straight into a `raise`."""
    offsets, is_raising = set(), False
    for x in reversed(instructions):
        leaves = "JUMP" in x.opname or x.opname.startswith(("RETURN", "STORE", "POP"))
        is_raising = x.opname == "RAISE_VARARGS" or (is_raising and not leaves)
        if is_raising:
            offsets.add(x.offset)
    return offsets


def _assigns(code: CodeType, name: str) -> bool:
    """Whether this nested function, or one inside it, sets the variable by `nonlocal`."""
    if name not in code.co_freevars:
        return False
    if any(x.opname == "STORE_DEREF" and x.argval == name for x in dis.get_instructions(code)):
        return True
    return any(_assigns(x, name) for x in code.co_consts if isinstance(x, CodeType))
