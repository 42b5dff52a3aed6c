"""Control flow by release: which releases reach the code in hand, and what its variables hold."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from jaxcompat_cli.analysis.values import ANYTHING, Scope, Value, either
from jaxcompat_cli.recorded.surface import EVERY, NEWEST

_Journal = dict[tuple[Scope, str], Value | None]

_CAUGHT_BY = {
    "AttributeError": {"AttributeError"},
    "ImportError": {"ImportError"},
    "ModuleNotFoundError": {"ModuleNotFoundError", "ImportError"},
    "NotImplementedError": {"NotImplementedError", "RuntimeError"},
    "TypeError": {"TypeError"},
}


@dataclass
class Handler:
    """An `except` clause, or a context manager that swallows errors."""

    errors: set[str]  # the names of the classes that it catches
    is_for_absence: bool = False  # whether it is there for when JAX is not installed at all
    caught: int = 0  # the releases in which a use of JAX raises one of them
    tried: set[str] = field(default_factory=set)  # the names that might have

    def catches(self, error: str) -> bool:
        return not self.errors.isdisjoint({*_CAUGHT_BY[error], "Exception", "BaseException"})


class Flow:
    def __init__(self, scope: Scope, live: int = EVERY) -> None:
        self.scope = scope
        self.live = live
        self.handlers: list[Handler] = []  # innermost last
        self.gates: set[frozenset[str] | None] = set()  # of every fork so far
        self._journals: list[_Journal] = []

    def is_handled(self, error: str, path: str, failing: int) -> bool:
        """If a handler stands ready for this use, the failing releases go on from there."""
        for handler in reversed(self.handlers):
            if handler.is_for_absence and failing & NEWEST:
                continue  # To lose a name there is to switch JAX off in silence.
            if handler.catches(error):
                handler.caught |= failing & self.live
                handler.tried.add(path)
                self.live &= ~failing
                return True
        return False

    def bind(self, name: str, value: Value = ANYTHING, scope: Scope | None = None) -> None:
        scope = scope or self.scope
        # A function that sets an outer variable may never be called.
        kept = EVERY if name in scope.declared else EVERY & ~self.live
        scope = scope.declared.get(name, scope)
        old = scope.names.get(name)
        value = value if value is ANYTHING and old is None else value.within(self.live)
        self._set(scope, name, either(old.within(kept), value) if old and kept else value)

    def _set(self, scope: Scope, name: str, value: Value) -> None:
        if self._journals:
            self._journals[-1].setdefault((scope, name), scope.names.get(name))
        scope.names[name] = value

    def fork(
        self,
        branches: Iterable[tuple[int, Callable[[], object]]],
        gate: Callable[[], frozenset[str] | None] = lambda: None,
    ) -> None:
        """Walk alternatives, each from the present state in its own releases, and join them.

        `gate` says afterwards whether JAX decided among them. A journal of changes, in place of a
        copy of the scope, keeps a module with many names and many branches linear.
        """
        ends: list[tuple[int, int, dict[tuple[Scope, str], Value]]] = []
        for entry, walk in branches:
            self.live = entry
            self._journals.append({})
            walk()
            journal = self._journals.pop()
            ends.append((entry, self.live, {key: key[0].names.pop(key[1]) for key in journal}))
            for (scope, name), old in journal.items():
                if old is not None:
                    scope.names[name] = old
        self.live = 0
        changes: dict[tuple[Scope, str], list[tuple[int, int, Value]]] = {}
        for entry, end, changed in ends:
            self.live |= end
            for key, value in changed.items():
                changes.setdefault(key, []).append((entry, end, value))
        self.gates.add(decided_by := gate())
        for key, news in changes.items():
            scope, name = key
            if (old := scope.names.get(name)) is None:
                # A branch that returns may leave a closure behind, which needs its variables.
                values = [value.within(entry) for entry, _, value in news]
            else:
                kept = EVERY & ~self.live
                for _, end, changed in ends:
                    kept |= 0 if key in changed else end
                values = [old.within(kept), *(value.within(end) for _, end, value in news)]
            self._set(scope, name, either(*values).gated(decided_by))
