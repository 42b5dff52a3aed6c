"""The parts of `jaxcompat.core` that stand on the other adapters, such as `interpret`."""
