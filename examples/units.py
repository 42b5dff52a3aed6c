"""Arrays with physical units, through unchanged JAX code, by way of `core.interpret`.

The handler says what each primitive does to units. It declines `jit`, loops and branches, and
`interpret` then enters them. Units are checked while tracing, and cost nothing under `jit`.
"""

from __future__ import annotations

import dataclasses
from collections import Counter

import jax
import jax.numpy as jnp

from jaxcompat import core, ir, util


@util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Quantity:
    array: jax.Array
    unit: tuple[tuple[str, int], ...] = dataclasses.field(metadata={"static": True})

    def __str__(self):
        return f"{self.array:.2f} {spell(self.unit)}"


def quantity(array, **powers):
    return with_unit(jnp.asarray(array), product((tuple(powers.items()), 1)))


def with_unit(array, unit):
    """A pure number stays an array, so that it can be a condition or an index."""
    return Quantity(array, unit) if unit else array


def product(*factors):
    """The unit of a product of `(unit, exponent)` pairs."""
    powers = Counter()
    for unit, exponent in factors:
        powers.update({name: power * exponent for name, power in unit})
    return tuple(sorted((name, power) for name, power in powers.items() if power))


def spell(unit):
    return " ".join(name if power == 1 else f"{name}^{power}" for name, power in unit) or "1"


def unit_of(value):
    return value.unit if isinstance(value, Quantity) else ()


def array_of(value):
    return value.array if isinstance(value, Quantity) else value


def is_zero(value):
    """A constant 0 has every unit, as in `maximum(x, 0)`."""
    return not isinstance(value, jax.Array | Quantity) and not ir.literal_value(value).any()


KEEP = {"abs", "add", "add_any", "max", "min", "neg", "reduce_sum", "sub"}
KEEP |= {"broadcast_in_dim", "convert_element_type", "copy", "reshape", "transpose"}
COMPARE = {"eq", "ge", "gt", "le", "lt", "ne"}


def result_unit(eqn, values):
    name, units = ir.kind(eqn), [*map(unit_of, values)]
    if name in KEEP | COMPARE:
        found = {unit_of(value) for value in values if not is_zero(value)}
        if len(found) > 1:
            raise TypeError(f"{name} cannot mix {' and '.join(map(spell, units))}")
        return () if name in COMPARE else found.pop()
    if name in ("mul", "dot_general"):
        return product((units[0], 1), (units[1], 1))
    if name == "div":
        return product((units[0], 1), (units[1], -1))
    if name in ("integer_pow", "square"):
        return product((units[0], eqn.params.get("y", 2)))
    raise TypeError(f"{name} takes pure numbers, not {' and '.join(map(spell, units))}")


def handler(eqn, *values):
    if not any(map(unit_of, values)):
        return ir.bind(eqn, *values)
    if ir.kind(eqn) in ("custom_jvp_call", "custom_vjp_call"):
        # The body tells the units. Binding the equation itself keeps its derivative.
        body = with_units(core.jaxpr_as_fun(ir.view(eqn, expect=ir.Call).body))
        units = map(unit_of, jax.eval_shape(lambda: body(*values)))
    elif ir.view(eqn) is not None:
        return NotImplemented
    else:
        units = [result_unit(eqn, values)]
    return [*map(with_unit, ir.bind(eqn, *map(array_of, values)), units)]


def with_units(fun):
    return core.interpret(fun, handler, typeof=lambda value: core.typeof(value.array))


def height(start, speed, gravity, dt):
    """Plain JAX, which knows nothing of units: a ball's height after ten steps."""

    def step(_, state):
        position, velocity = state
        return position + velocity * dt, velocity - gravity * dt

    return jax.nn.relu(jax.lax.fori_loop(0, 10, step, (start, speed))[0])


def main():
    start, speed = quantity(2.0, m=1), quantity(10.0, m=1, s=-1)
    gravity, dt = quantity(9.8, m=1, s=-2), quantity(0.1, s=1)
    print("height:", jax.jit(with_units(height))(start, speed, gravity, dt))

    slope = jax.grad(lambda v: with_units(height)(start, v, gravity, dt).array)(speed)
    print(f"its slope in the speed: {slope.array:.2f}")

    try:
        with_units(height)(start, speed, speed, dt)
    except TypeError as error:
        print("with a speed for gravity:", error)


if __name__ == "__main__":
    main()
