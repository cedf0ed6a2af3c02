"""The values of rows that were never written."""

from collections.abc import Mapping

import numpy as np

from psnode import _checks as checks


class Rule:
    """A kind with its settings, as servers know it."""

    def __init__(self, kind: str, settings: Mapping[str, float]) -> None:
        self.kind = kind
        self.settings = {name: checks.finite(name, value) for name, value in settings.items()}

    def _differences(self, other: "Rule") -> list[str]:
        """The settings that differ as float32, since Java's 0.05f and Python's 0.05 are one."""
        return [
            name
            for name, value in self.settings.items()
            if np.float32(value) != np.float32(other.settings.get(name, 0))
        ]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rule) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.kind, frozenset(self.settings.items())))

    def __repr__(self) -> str:
        listed = ", ".join(f"{name}={value:g}" for name, value in self.settings.items())
        return f"{self.kind}({listed})"


class Initializer(Rule):
    """A pure function of the table's seed, the key and the column.

    Xavier and He scaling take the fans of a dense tensor from its shape, as PyTorch does, and use
    `dim` for both fans of a sparse table.
    """


class Zeros(Initializer):
    def __init__(self) -> None:
        super().__init__("zeros", {})


class Constant(Initializer):
    def __init__(self, value: float) -> None:
        super().__init__("constant", {"value": value})


class Uniform(Initializer):
    def __init__(self, low: float, high: float) -> None:
        super().__init__("uniform", {"low": low, "high": high})


class Normal(Initializer):
    def __init__(self, mean: float = 0.0, std: float = 0.01) -> None:
        super().__init__("normal", {"mean": mean, "std": std})


class TruncatedNormal(Initializer):
    """A normal distribution cut off two standard deviations from its mean."""

    def __init__(self, mean: float = 0.0, std: float = 0.01) -> None:
        super().__init__("truncated_normal", {"mean": mean, "std": std})


class XavierUniform(Initializer):
    def __init__(self) -> None:
        super().__init__("xavier_uniform", {})


class XavierNormal(Initializer):
    def __init__(self) -> None:
        super().__init__("xavier_normal", {})


class HeUniform(Initializer):
    def __init__(self) -> None:
        super().__init__("he_uniform", {})


class HeNormal(Initializer):
    def __init__(self) -> None:
        super().__init__("he_normal", {})
