"""Helpers for sequences, trees, wrappers and tracebacks."""

from jaxcompat._adapters.util.effects import wait_for_tokens
from jaxcompat._adapters.util.pytrees import flatten_axes, is_tree_node, register_dataclass
from jaxcompat._adapters.util.sequences import safe_map, safe_zip, split_list, unzip2
from jaxcompat._adapters.util.tracebacks import (
    api_boundary,
    filter_traceback,
    include_frame,
    register_exclusion,
)
from jaxcompat._adapters.util.trees import (
    flatten_with_path,
    leaves_with_path,
    map_with_path,
    tree_map,
)
from jaxcompat._adapters.util.wraps import wraps

__all__ = [
    "api_boundary",
    "filter_traceback",
    "flatten_axes",
    "flatten_with_path",
    "include_frame",
    "is_tree_node",
    "leaves_with_path",
    "map_with_path",
    "register_dataclass",
    "register_exclusion",
    "safe_map",
    "safe_zip",
    "split_list",
    "tree_map",
    "unzip2",
    "wait_for_tokens",
    "wraps",
]
