"""The update rules that servers apply."""

from psnode._errors import Invalid
from psnode._initializers import Rule

_Betas = tuple[float, float]


class Optimizer(Rule):
    """Settings have PyTorch's names and defaults (TensorFlow's for FTRL).

    Every rule also takes `clip_value`, which clamps each element of a gradient, and `clip_norm`,
    which scales each row's gradient down to that L2 norm. 0 is off.
    """


def _named(betas: _Betas) -> dict[str, float]:
    if not isinstance(betas, tuple | list) or len(betas) != 2:
        raise Invalid(f"betas is {betas!r}; it must be two numbers")
    return {"beta1": betas[0], "beta2": betas[1]}


class SGD(Optimizer):
    def __init__(
        self,
        lr: float = 1e-3,
        *,
        momentum: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        clip_value: float = 0,
        clip_norm: float = 0,
    ) -> None:
        own = dict(momentum=momentum, weight_decay=weight_decay, nesterov=nesterov)
        super().__init__("sgd", dict(lr=lr, **own, clip_value=clip_value, clip_norm=clip_norm))


class Adagrad(Optimizer):
    def __init__(
        self,
        lr: float = 1e-2,
        *,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        clip_value: float = 0,
        clip_norm: float = 0,
    ) -> None:
        own = dict(
            weight_decay=weight_decay, initial_accumulator_value=initial_accumulator_value, eps=eps
        )
        super().__init__("adagrad", dict(lr=lr, **own, clip_value=clip_value, clip_norm=clip_norm))


class RowwiseAdagrad(Optimizer):
    """Adagrad with one accumulator a row, which nearly halves its memory."""

    def __init__(
        self,
        lr: float = 1e-2,
        *,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        clip_value: float = 0,
        clip_norm: float = 0,
    ) -> None:
        own = dict(
            weight_decay=weight_decay, initial_accumulator_value=initial_accumulator_value, eps=eps
        )
        super().__init__(
            "rowwise_adagrad", dict(lr=lr, **own, clip_value=clip_value, clip_norm=clip_norm)
        )


class RMSprop(Optimizer):
    def __init__(
        self,
        lr: float = 1e-2,
        *,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        clip_value: float = 0,
        clip_norm: float = 0,
    ) -> None:
        own = dict(
            alpha=alpha, eps=eps, weight_decay=weight_decay, momentum=momentum, centered=centered
        )
        super().__init__("rmsprop", dict(lr=lr, **own, clip_value=clip_value, clip_norm=clip_norm))


class Adadelta(Optimizer):
    def __init__(
        self,
        lr: float = 1.0,
        *,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        clip_value: float = 0,
        clip_norm: float = 0,
    ) -> None:
        own = dict(rho=rho, eps=eps, weight_decay=weight_decay)
        super().__init__("adadelta", dict(lr=lr, **own, clip_value=clip_value, clip_norm=clip_norm))


class Adam(Optimizer):
    """Adam that counts steps for each row."""

    def __init__(
        self,
        lr: float = 1e-3,
        *,
        betas: _Betas = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        clip_value: float = 0,
        clip_norm: float = 0,
    ) -> None:
        own = dict(eps=eps, weight_decay=weight_decay, **_named(betas))
        super().__init__("adam", dict(lr=lr, **own, clip_value=clip_value, clip_norm=clip_norm))


class AdamW(Optimizer):
    def __init__(
        self,
        lr: float = 1e-3,
        *,
        betas: _Betas = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        clip_value: float = 0,
        clip_norm: float = 0,
    ) -> None:
        own = dict(eps=eps, weight_decay=weight_decay, **_named(betas))
        super().__init__("adamw", dict(lr=lr, **own, clip_value=clip_value, clip_norm=clip_norm))


class SparseAdam(Optimizer):
    """PyTorch's SparseAdam, which takes the step number from the push."""

    def __init__(
        self,
        lr: float = 1e-3,
        *,
        betas: _Betas = (0.9, 0.999),
        eps: float = 1e-8,
        clip_value: float = 0,
        clip_norm: float = 0,
    ) -> None:
        own = dict(eps=eps, **_named(betas))
        super().__init__(
            "sparse_adam", dict(lr=lr, **own, clip_value=clip_value, clip_norm=clip_norm)
        )


class Adamax(Optimizer):
    def __init__(
        self,
        lr: float = 2e-3,
        *,
        betas: _Betas = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        clip_value: float = 0,
        clip_norm: float = 0,
    ) -> None:
        own = dict(eps=eps, weight_decay=weight_decay, **_named(betas))
        super().__init__("adamax", dict(lr=lr, **own, clip_value=clip_value, clip_norm=clip_norm))


class FTRL(Optimizer):
    def __init__(
        self,
        lr: float = 1e-3,
        *,
        l1: float = 0,
        l2: float = 0,
        beta: float = 0,
        lr_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        clip_value: float = 0,
        clip_norm: float = 0,
    ) -> None:
        own = dict(
            l1=l1,
            l2=l2,
            beta=beta,
            lr_power=lr_power,
            initial_accumulator_value=initial_accumulator_value,
        )
        super().__init__("ftrl", dict(lr=lr, **own, clip_value=clip_value, clip_norm=clip_norm))
