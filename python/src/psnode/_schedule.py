"""Learning rates that change with the step, for code that does not use PyTorch's schedulers."""

import math
from collections.abc import Callable

from psnode import _checks as checks


class Schedule:
    """A learning rate for each step, counted from 0.

    >>> schedule = Schedule.cosine(0.1, 0, 9_500).warm_up(500)
    >>> table.push(ids, gradients, lr=schedule.at(step))
    """

    def __init__(self, at: Callable[[int], float]) -> None:
        self.at = at

    @staticmethod
    def constant(lr: float) -> "Schedule":
        return Schedule.step(lr, 1, 1)

    @staticmethod
    def step(lr: float, step_size: int, gamma: float) -> "Schedule":
        """Multiplies the rate by `gamma` after every `step_size` steps."""
        checks.finite("lr", lr, 0)
        checks.finite("gamma", gamma, 0)
        checks.whole("step_size", step_size, 1, checks.MAX_LONG)
        return Schedule(lambda step: lr * math.pow(gamma, step // step_size))

    @staticmethod
    def exponential(lr: float, gamma: float) -> "Schedule":
        return Schedule.step(lr, 1, gamma)

    @staticmethod
    def linear(lr: float, end_lr: float, steps: int) -> "Schedule":
        """Goes from `lr` to `end_lr` in `steps` equal steps, and stays there."""
        return Schedule.polynomial(lr, end_lr, steps, 1)

    @staticmethod
    def polynomial(lr: float, end_lr: float, steps: int, power: float) -> "Schedule":
        """Like `linear`, with the share of steps that remain raised to `power`."""
        checks.finite("power", power, 0)
        return _decay(lr, end_lr, steps, lambda done: math.pow(1 - done, power))

    @staticmethod
    def cosine(lr: float, end_lr: float, steps: int) -> "Schedule":
        """Follows half a cosine from `lr` to `end_lr` in `steps`, and stays there."""
        return _decay(lr, end_lr, steps, lambda done: (1 + math.cos(math.pi * done)) / 2)

    def warm_up(self, steps: int) -> "Schedule":
        """First rises to this schedule's first rate in `steps` equal steps, and then runs it."""
        checks.whole("warm-up steps", steps, 0, checks.MAX_LONG)
        return Schedule(
            lambda step: self.at(0) * (step + 1) / steps if step < steps else self.at(step - steps)
        )


def _decay(lr: float, end_lr: float, steps: int, share: Callable[[float], float]) -> Schedule:
    checks.finite("lr", lr, 0)
    checks.finite("end_lr", end_lr, 0)
    checks.whole("steps", steps, 1, checks.MAX_LONG)
    return Schedule(
        lambda step: end_lr if step >= steps else end_lr + (lr - end_lr) * share(step / steps)
    )
