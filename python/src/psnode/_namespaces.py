"""What a namespace holds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NamespaceSize:
    name: str
    tables: int
    rows: int
    bytes: int
    """The memory of one copy of its tables."""
    checkpoints: int
    checkpoint_bytes: int
