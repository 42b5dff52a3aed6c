"""A progress bar that a compiled loop moves."""

from __future__ import annotations

import string
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from jaxcompat._adapters.transforms.active_lanes import first_lane
from jaxcompat._errors import InvalidTypeError, InvalidValueError, MissingExtraError
from jaxcompat._tracing.arguments import checked_count

_DEFAULT_COUNT = 20
_FIELDS = {"step", "carry", "y"}


class ProgressBar:
    """A tqdm bar for a loop's `pbar=`, moved every `freq` steps, or `count` times in all.

    Under `vmap` there is one bar, and it shows the first lane.

    Args:
        freq: The number of steps between moves.
        count: The number of moves, 20 by default. Give it or `freq`.
        desc: A function of `(carry, y)`, or a string that may hold `{step}`, `{carry}` and `{y}`
            as `str.format` has them.
        **tqdm_options: These go to tqdm.

    Raises:
        ImportError: If tqdm is not installed.
    """

    def __init__(
        self,
        freq: int | None = None,
        count: int | None = None,
        desc: str | Callable[[Any, Any], object] | None = None,
        **tqdm_options: Any,
    ) -> None:
        if freq is not None and count is not None:
            raise InvalidValueError("ProgressBar takes freq or count, and got both. Drop one.")
        self._freq = None if freq is None else checked_count("freq", freq, 1)
        self._count = _DEFAULT_COUNT if count is None else checked_count("count", count, 1)
        self._shows_values = callable(desc) or bool(_fields_of(desc) - {"step"})
        try:
            from tqdm.auto import tqdm
        except ImportError:
            raise MissingExtraError(
                "ProgressBar needs tqdm. Install it, or jaxcompat's `progress` extra."
            ) from None
        self._tqdm: Any = tqdm
        self._desc = desc
        self._options = tqdm_options
        self._bar: Any = None

    def _key(self) -> tuple[Any, ...]:
        options = [(k, v if isinstance(v, (str, int)) else id(v)) for k, v in self._options.items()]
        return self._freq, self._count, self._desc, *options

    # Bars that look alike are equal, so a loop that is given a new one is not compiled again.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, ProgressBar) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _report(self, before: Any, done: Any, total: Any, carry: Any, y: Any) -> None:
        """Stage an update for a step that took the loop from `before` steps to `done`."""
        freq = self._freq or jnp.maximum(1, -(-total // self._count))
        due = (done // freq > before // freq) | (done == total)
        due, shown = first_lane(due, (done, total, (carry, y) if self._shows_values else None))
        jax.lax.cond(due, lambda: jax.debug.callback(self._show, *shown), lambda: None)

    def _show(self, done: Any, total: Any, values: tuple[Any, Any] | None) -> None:
        done, total = int(done), int(total)
        carry, y = jax.device_get(values) or (None, None)
        if callable(self._desc):
            text = str(self._desc(carry, y))
        else:
            text = (self._desc or "").format(step=done, carry=carry, y=y)
        if self._bar is not None and done <= self._bar.n:  # The last run was cut short.
            self._close()
        if self._bar is None:
            self._bar = self._tqdm(total=total, desc=text, **self._options)
        self._bar.set_description_str(text, refresh=False)
        self._bar.update(done - self._bar.n)
        if done == total:
            self._close()

    def _close(self) -> None:
        bar, self._bar = self._bar, None
        bar.close()


def _fields_of(desc: object) -> set[str]:
    if desc is None or callable(desc):
        return set()
    if not isinstance(desc, str):
        raise InvalidTypeError(f"desc must be a string or a function, and got {desc!r}.")
    names = [name for _, name, _, _ in string.Formatter().parse(desc) if name is not None]
    fields = {name.replace("[", ".").partition(".")[0] for name in names}
    if not fields <= _FIELDS:
        raise InvalidValueError(f"desc may show {{step}}, {{carry}} and {{y}}, and got {desc!r}.")
    return fields


def check_pbar(pbar: object) -> None:
    if pbar is not None and not isinstance(pbar, ProgressBar):
        raise InvalidTypeError(f"pbar must be a jaxcompat.ProgressBar or None, and got {pbar!r}.")
