"""Describe how a callable may be called. Part of surface_probe.py, and run beside it.

`Signature`, in jaxcompat_cli/recorded/signatures.py, explains the words and reads them.
"""

from __future__ import annotations

import ast
import enum
import functools
import inspect
import re
import textwrap
from collections.abc import Iterator, Mapping
from inspect import Parameter
from typing import Any

_NOTICE = re.compile("deprecat|removed|no longer", re.IGNORECASE)
_REFUSAL = re.compile("raise .*not supported")
_HELPER_DEPTH = 2  # `jax.jit` leaves its warnings to a helper's helper


def describe(value: Any, is_public: bool) -> str | None:
    """Like `f tree *rest is_leaf=None`. A wrapper that takes `**kwargs` adds to what it wraps."""
    extra: list[str] = []
    if isinstance(value, enum.Enum) and callable(value):
        value = value.__call__  # For a member, `inspect` gives the signature of its class.
    while callable(value):
        try:
            signature = inspect.signature(value, follow_wrapped=False)
        except (TypeError, ValueError):
            signature = None
        parameters = list(signature.parameters.values()) if signature else []
        forwards = signature is None or any(p.kind is p.VAR_KEYWORD for p in parameters)
        if forwards and not isinstance(value, type) and hasattr(value, "__wrapped__"):
            named = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
            extra += [p.name for p in parameters if p.kind in named]
            value = value.__wrapped__
            continue
        if signature is None or (isinstance(value, type) and not _built_in_python(value)):
            return None
        marks = _objections(inspect.unwrap(value)) if is_public else {}
        words = _words(parameters, marks)
        extra = [] if forwards else [f"{n}=" for n in extra if n not in signature.parameters]
        words += ["*"] * bool(extra and not any(word[0] == "*" for word in words)) + extra
        returns = getattr(signature.return_annotation, "__name__", signature.return_annotation)
        words += ["->Array"] * (is_public and returns in ("Array", "jax.Array"))
        return " ".join(filter(None, [*words, marks.get("")]))
    return None


def _words(parameters: list[Parameter], marks: Mapping[str, str]) -> list[str]:
    words = []
    for p in parameters:
        if p.kind is p.KEYWORD_ONLY and not any(word[0] == "*" for word in words):
            words.append("*")
        if p.kind is p.VAR_POSITIONAL:
            words.append("*args")
        elif p.kind is p.VAR_KEYWORD:
            words.append("**")
        else:
            default = "" if p.default is p.empty else "=None" if p.default is None else "="
            words.append(p.name + default + marks.get(p.name, ""))
    if only := sum(p.kind is p.POSITIONAL_ONLY for p in parameters):
        words.insert(only, "/")
    return words


def _built_in_python(cls: type) -> bool:
    """For a compiled class, `inspect` can give the signature of a base."""
    return inspect.isfunction(cls.__init__) or inspect.isfunction(cls.__new__)


@functools.cache
def _body(function: Any) -> list[ast.stmt]:
    try:
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    except (OSError, SyntaxError, ValueError):
        return []
    return definition.body if isinstance(definition, ast.FunctionDef) else []


def _objections(function: Any, depth: int = 0) -> dict[str, str]:
    """The mark of each parameter that the function's source objects to. "" is the call itself."""
    if not inspect.isfunction(function):
        return {}
    body = _body(function)
    parameters = inspect.signature(function).parameters
    marks: dict[str, str] = {}
    for helper in _helpers(function, body) if depth < _HELPER_DEPTH else ():
        theirs = _objections(helper, depth + 1)
        marks |= {name: "~?" for name in parameters if theirs.get(name) == "~?"}
    for index, node in enumerate(body):
        if isinstance(node, ast.If) and (mark := _objection(node.body)):
            for name in _passed(node.test, parameters):
                has_sentinel = parameters[name].default not in (None, False, (), Parameter.empty)
                marks[name] = mark + "?" * (not has_sentinel) + _heir(name, body, parameters)
        elif isinstance(node, ast.If) and _REFUSAL.match(ast.unparse(node.body[0])):
            if not _may_return(body[:index]):
                marks |= dict.fromkeys(_passed(node.test, parameters), "!?")
        elif isinstance(node, ast.Expr | ast.Raise) and (mark := _objection([node])):
            marks |= {} if _may_return(body[:index]) else {"": mark}
    return marks


def _may_return(statements: list[ast.stmt]) -> bool:
    return any(isinstance(part, ast.Return) for node in statements for part in ast.walk(node))


def _objection(statements: list[ast.stmt]) -> str:
    """`!` if they raise to say that something has gone, and `~` if they warn that it is going."""
    for node in statements:
        text = ast.unparse(node)
        if isinstance(node, ast.Expr) and re.match(r"\w+\.warn\(", text) and _NOTICE.search(text):
            return "~"
        if isinstance(node, ast.Raise):  # Its message may have been put together above it.
            return "!" if any(_NOTICE.search(ast.unparse(said)) for said in statements) else ""
    return ""


def _passed(test: ast.expr, parameters: Mapping[str, Parameter]) -> Iterator[str]:
    """The parameters of which `test` asks only whether the caller gave them."""
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.Or):
        for part in test.values:
            yield from _passed(part, parameters)
        return
    forms = (
        r"not isinstance\((\w+), DeprecatedArg\)(?: and \(not \1 is None\))?"
        r"|any\(\(not isinstance\(\w+, DeprecatedArg\) for \w+ in \((.*)\)\)\)"
        r"|(\w+) is not (?:None|_?[A-Z_]+)|(\w+)"
    )
    if match := re.fullmatch(forms, ast.unparse(test)):
        for name in match[match.lastindex or 0].split(", "):
            yield from [name] * (name in parameters)


def _heir(name: str, body: list[ast.stmt], parameters: Mapping[str, Parameter]) -> str:
    """`>new` if the source moves this argument into the parameter `new`, as it is."""
    for node in (node for statement in body for node in ast.walk(statement)):
        if isinstance(node, ast.Assign):
            form = rf"(\w+) = {name}(?: if not isinstance\({name}, DeprecatedArg\) else \1)?"
            if (match := re.fullmatch(form, ast.unparse(node))) and match[1] in parameters:
                return f">{match[1]}"
    return ""


def _helpers(function: Any, body: list[ast.stmt]) -> Iterator[Any]:
    """The functions whose result this one returns or keeps."""
    for node in (node for statement in body for node in ast.walk(statement)):
        if isinstance(node, ast.Return | ast.Assign) and isinstance(node.value, ast.Call):
            root, *attributes = ast.unparse(node.value.func).split(".")
            found = function.__globals__.get(root)
            for attribute in attributes:
                found = vars(found).get(attribute) if inspect.ismodule(found) else None
            yield found
