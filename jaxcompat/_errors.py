"""Every error and warning that jaxcompat raises. Each error is also the builtin one would catch."""


class JaxCompatError(Exception):
    """The base of every error that jaxcompat raises.

    Each is also the builtin that one would catch, such as a `TypeError` or a `ValueError`.
    """


class UnsupportedFeatureError(JaxCompatError, NotImplementedError):
    """The installed JAX has nothing that this feature could stand on.

    It is raised when the feature is used, never on import, and says which JAX is needed.
    """


class MissingExtraError(JaxCompatError, ImportError):
    """An optional dependency is not installed."""


class TraceContextError(JaxCompatError, RuntimeError):
    """A State was used where JAX's tracing would lose or leak its value.

    The commonest cause is a write under one of JAX's own transforms. No State has changed.
    """


class BatchAxisError(JaxCompatError, ValueError):
    """A State does not fit the axis or spec that `vmap` or `shard_map` was given for it.

    It is also raised when lanes or shards write different values to a State that they share.
    """


class CheckError(JaxCompatError, RuntimeError):
    """The condition of a `jit_error_if` held at run time.

    The call that failed has written no State.
    """


class InvalidTypeError(JaxCompatError, TypeError):
    """An argument or a State's value has the wrong type."""


class InvalidValueError(JaxCompatError, ValueError):
    """An argument has the right type and a wrong value."""


class StateOverflowError(JaxCompatError, OverflowError):
    """A State holds an integer that JAX's integers cannot."""


class RetraceWarning(UserWarning):
    """A function is traced or compiled again and again, which is slow. Its results are right.

    The commonest cause is a plain value that changes at each call, such as a learning rate. The
    message names the value and the cure. It is given once for each function and value.
    """
