"""Where a State's value is, in this thread, right now.

Each running transform of ours pushes a frame, and a State touched under it gets a slot there.
Reads and writes go to the slot, so the cell keeps its real value and other threads never see a
tracer. The transform hands the written values to the frame below when it ends. At the bottom is
the thread's root, which reads and writes the cells themselves.
"""

from __future__ import annotations

import contextlib
import operator
import threading
from collections.abc import Callable, Collection, Container, Sequence
from typing import Any, NamedTuple, TypeVar

from jax.tree_util import tree_flatten

from jaxcompat._adapters.traces.callers import innermost_transform, rule_depth
from jaxcompat._adapters.traces.running_traces import (
    Token,
    current_trace,
    is_tracing,
    staging_trace,
)
from jaxcompat._adapters.values.types import Tracer
from jaxcompat._errors import JaxCompatError, TraceContextError
from jaxcompat._state import cache_tag, frozen
from jaxcompat._state.arrays import (
    are_arrays,
    array_types,
    as_array,
    flatten_value,
    holds_tracer,
    is_wide,
    leaf_avals,
)
from jaxcompat._state.cell import UNSET, Cell, assign, need_care
from jaxcompat._state.in_place import Edits, Shell, Step
from jaxcompat._state.order import LEAF, Structure, flatten

F = TypeVar("F", bound="Frame")


class Slot:
    """A value, with a note of how it began, which is how edits in place come to light."""

    __slots__ = ("assigned", "leaves", "shell", "split", "tree", "value")

    def __init__(self, leaves: list[Any], tree: Structure) -> None:
        # It has containers of its own, so edits stay here.
        self.value = leaves[0] if tree is LEAF else tree.unflatten(leaves)
        self.shell = None if tree is LEAF else Shell(self.value)
        self.leaves = leaves
        self.tree = tree
        self.assigned = False
        self.split = False  # Written by `split_key`, which `vmap` allows on a shared key.

    def differs_from(self, value: Any) -> bool:
        """Whether `value` is made of anything but the very leaves that this slot began with."""
        leaves, tree = flatten(value)
        return tree != self.tree or not all(map(operator.is_, leaves, self.leaves))

    def is_edited(self) -> bool:
        is_its_only_leaf = bool(self.leaves) and self.value is self.leaves[0]
        return not is_its_only_leaf and self.differs_from(self.value)

    def is_written(self) -> bool:
        return self.assigned or self.split or self.is_edited()

    def edits(self) -> Edits | None:
        """What was done in place to the containers that it began with, if it still has them."""
        if self.shell is None or self.value is not self.shell.node:
            return None
        return edits if (edits := self.shell.edits()).is_changed else None

    def is_only_split(self) -> bool:
        return self.split and not self.assigned


class LentCopy(Slot):
    """A copy of a State's containers, handed to code under a bare transform."""

    __slots__ = ("original",)
    original: Slot


def outlived(cell: Cell) -> TraceContextError:
    return TraceContextError(
        f"{cell.label} was made inside a transformed function and outlives it, so its value "
        "would be lost. Make it before the call (run the function once, untransformed, to build "
        "such States), return it from jaxcompat's jit, vmap or eval_shape, or keep no reference "
        "to it."
    )


def late_use(cell: Cell) -> TraceContextError:
    return TraceContextError(
        f"{cell.label} is used in the rule of a custom derivative, and is also written by the "
        "function that is being differentiated. JAX runs the rule later, when the State's value "
        "at the call is gone. Read the State outside, and pass its value as an argument of the "
        "function that has the rule."
    )


class Pending(NamedTuple):
    """Writes that are on their way through JAX. Only a custom derivative's rule can run now."""

    cells: Container[Cell]
    on_read: Callable[[], None]


class Level:
    """What a frame and a thread's root have in common."""

    def __init__(self) -> None:
        self.began_under: Token = None  # The JAX transform that this level began under.
        self.tracing: Frame | None = None  # The innermost frame that is building a jaxpr.
        self.trackers: list[Callable[[Sequence[Cell], bool], None]] = []
        self.lent_copies: dict[
            Cell, LentCopy
        ] = {}  # Containers that were read under a bare transform.
        self.pending: Pending | None = None

    def peek(self, cell: Cell) -> Any:
        """The value, without counting as a touch."""
        if cell.value is not UNSET:
            return cell.value
        if cell.traced is UNSET or not is_tracing():
            raise outlived(cell)
        return cell.traced

    def load(self, cell: Cell) -> Any:
        if self.pending is not None:
            if cell in self.pending.cells:
                raise late_use(cell)
            self.pending.on_read()
        value = self._load(cell)
        if self.trackers:
            self.notify((cell,), written=False)
        return value

    def store(
        self,
        cells: Sequence[Cell],
        values: Sequence[Any],
        split: Container[Cell],
        steps: Sequence[Step],
    ) -> None:
        for cell in cells if self.pending else ():
            if self.pending and cell in self.pending.cells:
                raise late_use(cell)
        self._store(cells, values, split, steps)
        if self.trackers:
            self.notify(cells, written=True)

    def notify(self, cells: Sequence[Cell], *, written: bool) -> None:
        for tracker in self.trackers:
            tracker(cells, written)

    def adopt(self, cell: Cell, value: Any) -> None:
        """Take in a new State."""
        self._store((cell,), (value,), (), ())

    def holder(self, cell: Cell) -> Frame | None:
        """The frame that gave the cell its present value. None if the value is the cell's own."""
        return None

    def note_backward_reads(self, cells: Collection[Cell]) -> None:
        """The backward rule of a custom derivative will read these cells."""

    def is_own_trace(self, cell: Cell, trace: Token) -> bool:
        """Whether `trace` is no transform that began after this level took in the cell."""
        return trace is None or trace == cell.began_under

    def is_in_rule(self) -> bool:
        """Whether a custom derivative is running, where the current trace does not show that."""
        return False

    def is_temporary(self, cell: Cell) -> bool:
        """Whether the cell was made under this level."""
        return False

    def check_lent_copies(self) -> None:
        lent_copies, self.lent_copies = self.lent_copies, {}
        thread.refresh()
        for cell, lent in lent_copies.items():
            if lent.is_edited():
                raise lost_write(cell, "edited in place")

    def _load(self, cell: Cell) -> Any:
        cell.is_unseen = False
        return self.peek(cell)

    def _store(
        self,
        cells: Sequence[Cell],
        values: Sequence[Any],
        split: Container[Cell],
        steps: Sequence[Step],
    ) -> None:
        for cell, value in zip(cells, values, strict=True):
            if not cell.is_static:
                _take_in(cell, value)
            if cell.is_frozen:
                frozen.thaw(cells)
        assign(cells, values, steps)
        for cell, value in zip(cells, values, strict=True):
            if cell.is_static:
                if (owner := cell.owner()) is not None:
                    owner._static_box = value.strong()
                    cell.value = value.weak()
            elif cell.began_under is not None:
                cell.traced = UNSET
                if is_tracing() and holds_tracer(value):
                    cell.traced, cell.value = value, UNSET


def _take_in(cell: Cell, value: Any) -> None:
    """Look at a value that is about to become the cell's own."""
    cell.is_unseen = False
    try:
        leaves = [value] if type(value) in array_types else tree_flatten(value)[0]
    except (TypeError, ValueError):  # A transform reports it, if one ever uses this State.
        return
    for leaf in leaves:
        if isinstance(leaf, Tracer):
            if cell.began_under is None and cell.value is not UNSET:
                raise TraceContextError(
                    f"{cell.label} was given a traced value outside the transform that traces it: "
                    "in another thread, or after it ended. Write the State in the transformed "
                    "function itself, in the thread that calls it."
                )
        elif is_wide(leaf):
            need_care()
            cell.is_wide = True


_OR_PURE = "or wrap the function with jaxcompat.pure."
_REPLACEMENTS = {
    None: f"Use jaxcompat.scan, cond, jit, grad or vmap in its place, {_OR_PURE}",
    "jvp": f"Use jaxcompat.jvp, jacfwd or hessian in its place, {_OR_PURE}",
    "pmap": f"Use jaxcompat.shard_map in its place, {_OR_PURE}",
    "shard_map": f"Use jaxcompat.shard_map in its place, {_OR_PURE}",
    "custom derivative": "Return the value from the function that has the custom derivative, "
    "and write it outside.",
}


def lost_write(cell: Cell, how: str = "written") -> TraceContextError:
    return TraceContextError(
        f"{cell.label} was {how} inside a bare JAX transform, which would lose the write. "
        + _REPLACEMENTS.get(innermost_transform(), _REPLACEMENTS[None])
    )


class Frame(Level):
    """The frame of a transform that runs its function on real values, as `grad` does."""

    def __init__(self) -> None:
        super().__init__()
        self.parent: Level = thread.top
        self.tracing = self.parent.tracing
        self.began_under = current_trace()
        self.jaxpr_trace = staging_trace()  # The jaxpr that its values belong to, if any.
        self._peek_outside: Callable[[Cell], Any] = self.parent.peek
        self.slots: dict[Cell, Slot] = {}  # In order of first touch.
        self.made: dict[Cell, Slot] = {}
        self._presets: set[Cell] = set()
        self.unused: set[Cell] = set()  # The presets that nothing has read or written.
        self.rule_depth = rule_depth()
        self.read_backward: set[Cell] = set()
        self.on_exit: list[Callable[[], None]] = []

    def run(self: F, body: Callable[[F], Any]) -> Any:
        """Call `body(self)` with this frame on top."""
        try:
            thread.top, thread.quiet = self, False
            # A tag must outlast the bare transform that caused it, which may be around this frame.
            ends_tag = self.parent is thread.root or self.tracing is self
            with cache_tag.scope() if ends_tag else contextlib.nullcontext():
                return body(self)
        finally:
            thread.top = self.parent
            thread.refresh()
            # `jax.checking_leaks()` wants every tracer gone before its trace ends.
            self.slots, self.made, self.lent_copies, self.tracing = {}, {}, {}, None
            while self.on_exit:
                self.on_exit.pop()()

    def first_slot(self, cell: Cell) -> Slot:
        """The slot for a cell that this frame has not touched before."""
        value = self.parent.load(cell)
        if type(value) in array_types:
            return Slot([value], LEAF)
        leaves, tree = flatten_value(cell, value)
        if not are_arrays(leaves):
            leaf_avals(cell, leaves)
            leaves = list(map(as_array, leaves))
        return Slot(leaves, tree)

    def preset(self, cell: Cell, value: Any) -> None:
        """The value may have been through JAX, so its dicts take the order of the State's own."""
        self.slots[cell] = Slot(*in_own_order(cell, value))
        self._presets.add(cell)
        self.unused.add(cell)
        if cell.in_jax_cache:
            cache_tag.turn_on()

    def slot(self, cell: Cell) -> Slot:
        self.unused.discard(cell)
        slot = self.slots.get(cell) or self.made.get(cell)
        if slot is None:
            slot = self.slots[cell] = self.first_slot(cell)
        return slot

    def finish(self) -> dict[Cell, Slot]:
        """Check that nothing is about to be lost, and return the slots that were written."""
        self.check_lent_copies()
        written = {cell: slot for cell, slot in self.slots.items() if slot.is_written()}
        for cell, slot in written.items():
            if type(slot.value) not in array_types:
                leaf_avals(cell, flatten_value(cell, slot.value)[0])
        return written

    def peek(self, cell: Cell) -> Any:
        slot = self.slots.get(cell) or self.made.get(cell)
        return self._peek_outside(cell) if slot is None else slot.value

    def adopt(self, cell: Cell, value: Any) -> None:
        slot = self.made[cell] = Slot(*flatten(None))
        slot.value = value

    def holder(self, cell: Cell) -> Frame | None:
        if self.tracing is self or cell in self._presets or cell in self.made:
            return self
        slot = self.slots.get(cell)
        return self if slot is not None and slot.is_written() else self.parent.holder(cell)

    def note_backward_reads(self, cells: Collection[Cell]) -> None:
        self.read_backward.update(cells)
        if self.tracing is not self:
            self.parent.note_backward_reads(cells)

    def is_own_trace(self, cell: Cell, trace: Token) -> bool:
        return trace == self.began_under or (cell in self.made and trace == cell.began_under)

    def is_in_rule(self) -> bool:
        return rule_depth() > self.rule_depth

    def is_temporary(self, cell: Cell) -> bool:
        return cell in self.made

    def _load(self, cell: Cell) -> Any:
        return self.slot(cell).value

    def _store(
        self,
        cells: Sequence[Cell],
        values: Sequence[Any],
        split: Container[Cell],
        steps: Sequence[Step],
    ) -> None:
        slots = list(map(self.slot, cells))  # This may fail, so it comes before any write.
        assign((), (), steps)
        for cell, slot, value in zip(cells, slots, values, strict=True):
            slot.value = value
            if cell in split:
                slot.split = True
            else:
                slot.assigned = True
            if cell.in_jax_cache:
                cache_tag.turn_on()


def in_own_order(cell: Cell, value: Any) -> tuple[list[Any], Any]:
    """The leaves of a value for this cell, and its structure with the order that the cell has."""
    leaves, tree = flatten_value(cell, value)
    if tree.order is not None:
        with contextlib.suppress(JaxCompatError):  # It may have no usable value of its own.
            own = flatten_value(cell, thread.top.peek(cell))[1]
            return leaves, own if own.treedef == tree.treedef else tree
    return leaves, tree


class _Thread(threading.local):
    def __init__(self) -> None:
        self.root = self.top = Level()
        self.quiet = True  # Whether cells may be used directly, as far as our own tracing goes.

    def is_at_top(self) -> bool:
        """Whether nothing of ours is going on, but `track_states` perhaps."""
        root = self.root
        return self.top is root and not (root.lent_copies or root.pending)

    def refresh(self) -> None:
        self.quiet = self.is_at_top() and not self.root.trackers


thread = _Thread()
