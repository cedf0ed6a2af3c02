"""Each habit runs on torch.nn and on ps-node, and gives the same numbers."""

import copy
import io
import pickle

import pytest
import torch
from torch import nn
from torch.nn import utils
from torch.optim import lr_scheduler
from torch.utils.checkpoint import checkpoint

from models import batch
from twins import Local, Remote, assert_close

pytestmark = pytest.mark.filterwarnings("ignore:Using backward.. with create_graph")
RIGHT = {}


def right(habit):
    RIGHT[habit.__name__] = habit
    return habit


def gradients(t):
    return [one.grad for one in t.model.parameters() if one.grad is not None]


def each_step(**habits):
    """Habits that stand between backward and step."""
    for title, habit in habits.items():
        RIGHT[title] = lambda t, habit=habit: t.train(3, lambda: habit(t))


def ignore(*_):
    return None


each_step(
    clip_norm=lambda t: utils.clip_grad_norm_(t.model.parameters(), 0.1),
    clip_l1=lambda t: utils.clip_grad_norm_(t.model.parameters(), 0.5, 1),
    clip_max=lambda t: utils.clip_grad_norm_(t.model.parameters(), 0.01, "inf"),
    clip_foreach=lambda t: utils.clip_grad_norm_(t.model.parameters(), 0.1, foreach=True),
    clip_one_module=lambda t: utils.clip_grad_norm_(t.model.single.parameters(), 0.01),
    clip_one_tensor=lambda t: utils.clip_grad_norm_(t.model.features["extra"].weight, 0.01),
    clip_groups=lambda t: utils.clip_grad_norm_(
        [one for group in t.optimizer.param_groups for one in group["params"]], 0.1
    ),
    clip_value=lambda t: utils.clip_grad_value_(t.model.parameters(), 0.01),
    clip_value_foreach=lambda t: utils.clip_grad_value_(t.model.parameters(), 0.01, foreach=True),
    clamp_data=lambda t: ignore([one.data.clamp_(-0.01, 0.01) for one in gradients(t)]),
    divide=lambda t: ignore([one.div_(3) for one in gradients(t)]),
    negate=lambda t: ignore([one.neg_() for one in gradients(t)]),
    nan_to_num=lambda t: ignore([torch.nan_to_num(one, out=one) for one in gradients(t)]),
    fill_one=lambda t: ignore(t.model.single.weight.grad.data.fill_(0)),
    total_norm=lambda t: utils.get_total_norm(gradients(t)),
    log_norms=lambda t: [one.data.norm(2).item() for one in gradients(t)],
    log_squares=lambda t: sum((one.detach() ** 2).sum() for one in gradients(t)),
    log_extremes=lambda t: [(one.abs().max(), one.min()) for one in gradients(t)],
    log_flat=lambda t: torch.cat([one.view(-1) for one in gradients(t)]).abs().sum(),
    check_finite=lambda t: [(one.isfinite().all(), torch.isnan(one).any()) for one in gradients(t)],
    drop_one=lambda t: setattr(t.model.single.weight, "grad", None),
    zero_one=lambda t: ignore(t.model.single.weight.grad.zero_()),
    step_twice=lambda t: t.optimizer.step(),
    freeze_late=lambda t: ignore(t.model.features["extra"].requires_grad_(False)),
    convert_late=lambda t: ignore(t.model.double().float().cpu().share_memory()),
    reload=lambda t: list(t.model.load_state_dict(t.model.state_dict())),
    reload_optimizer=lambda t: t.optimizer.load_state_dict(t.optimizer.state_dict()),
)


@right
def freeze_and_thaw(t):
    for module in (t.model.features["extra"], t.model.single, t.model.features):
        module.requires_grad_(False)
        t.train()
        module.requires_grad_(True)
        t.train()


@right
def freeze_by_name_or_by_module(t):
    for name, parameter in t.model.named_parameters():
        parameter.requires_grad = "extra" not in name
    t.train()
    t.model.single.apply(lambda m: [p.requires_grad_(False) for p in m.parameters(recurse=False)])
    t.train()
    return t.model.single(batch(0)).requires_grad, t.model.single.weight.grad


@right
def freeze_by_type(t):
    t.model.apply(lambda m: isinstance(m, nn.EmbeddingBag) and m.requires_grad_(False))
    t.train()


@right
def zero_grad_in_every_way(t):
    for owner in (t.model, t.optimizer, t.model.single, t.model.features):
        for set_to_none in (True, False):
            t.backward(1)
            owner.zero_grad(set_to_none)
            t.backward(2)
            t.optimizer.step()


@right
def never_zero_grad(t):
    for step in range(70):
        t.backward(step, 0.01)
        if step % 30 == 0:
            t.optimizer.step()
    t.optimizer.step()


@right
def assign_gradients(t):
    t.backward(0)
    first = [one.grad.clone() for one in t.model.parameters()]
    t.model.zero_grad()
    t.model(batch(1)[:2]).backward()
    for parameter, earlier in zip(t.model.parameters(), first, strict=True):
        parameter.grad = parameter.grad / 2
        parameter.grad += earlier
        parameter.grad -= earlier * 0.25
        parameter.grad.data = parameter.grad.data * 0.5
    t.optimizer.step()


@right
def train_under_eval(t):
    t.model.eval()
    return t.train(3)


@right
def evaluate_between_steps(t):
    t.train()
    with torch.inference_mode():
        seen = t.model.eval()(batch(5)).item()
    t.model.train()(batch(6))
    return seen, t.train()


@right
def leave_a_feature_out_or_unused(t):
    t.backward(0, extra=False)
    t.model.features({"bag": batch(1), "extra": batch(1)})["bag"].sum().backward()
    t.optimizer.step()
    return t.model.features["extra"].weight.grad


@right
def change_outputs_in_place(t):
    found = t.model.features({"bag": batch(1), "extra": batch(1)[:, 0]})
    found["bag"] *= 2
    (
        found["bag"] * found["extra"].relu_() * t.model.single(batch(2)).add_(1)[:, 0]
    ).sum().backward()
    t.optimizer.step()


@right
def backward_to_chosen_inputs(t):
    torch.autograd.grad(t.model(batch(0)), list(t.model.dense.parameters()))
    t.model(batch(1)).backward(inputs=[t.model.features["extra"].weight])
    t.optimizer.step()


@right
def gradient_penalty(t):
    rows = t.model.single(batch(0))
    (slope,) = torch.autograd.grad(rows.pow(3).sum(), rows, create_graph=True)
    slope.square().mean().backward()
    t.optimizer.step()


@right
def parameter_hooks(t):
    seen = []
    handles = [p.register_hook(lambda g: g.clamp(-0.01, 0.01)) for p in t.model.parameters()]
    t.model.single.weight.register_post_accumulate_grad_hook(lambda p: seen.append(p.grad.norm()))
    t.train()
    for handle in handles:
        handle.remove()
    return t.train(), seen


@right
def module_hooks(t):
    seen = []
    t.model.features["bag"].register_forward_hook(lambda module, given, output: output * 2)
    t.model.features["extra"].register_forward_pre_hook(lambda module, given: given[0] // 2)
    t.model.single.register_full_backward_hook(lambda module, given, out: seen.append(out[0]))
    return t.train(), seen


@right
def optimizer_hooks_and_closure(t):
    seen = []
    t.optimizer.register_step_post_hook(lambda *_: seen.append(1))
    t.optimizer.register_state_dict_post_hook(lambda *_: seen.append(2))
    t.optimizer.state_dict()
    return t.optimizer.step(lambda: t.backward(0)), seen


@right
def a_second_optimizer(t):
    second = t.new_optimizer()
    t.train()
    second.zero_grad()


@right
def schedule_and_set_rates(t):
    for group in t.optimizer.param_groups:
        group["lr"] *= 0.5
    t.train()
    scheduler = lr_scheduler.OneCycleLR(t.optimizer, 0.3, total_steps=6, cycle_momentum=False)
    for _ in range(4):
        t.train(1)
        scheduler.step()


@right
def scale_the_loss(t):
    scaler, seen = torch.amp.GradScaler("cpu"), []
    for step, factor in enumerate([1, float("inf"), 1]):
        t.model.zero_grad()
        scaler.scale(t.model(batch(step)) * factor).backward()
        scaler.unscale_(t.optimizer)
        utils.clip_grad_norm_(t.model.parameters(), 0.5)
        scaler.step(t.optimizer)
        scaler.update()
        seen.append(scaler.get_scale())
    return seen


@right
def autocast(t):
    with torch.autocast("cpu", torch.bfloat16):
        loss = t.model(batch(0))
    loss.backward()
    t.optimizer.step()
    return loss.detach()


@right
def double_precision(t):
    t.model.double()
    t.optimizer = t.new_optimizer()
    return t.train(), next(t.model.single.parameters()).dtype == torch.float64


@right
def activation_checkpointing(t):
    checkpoint(t.model, batch(0), use_reentrant=False).backward()
    factor = torch.ones((), requires_grad=True)
    checkpoint(lambda x: t.model(batch(1)) * x, factor, use_reentrant=True).backward()
    t.optimizer.step()


@right
def states_through_a_file(t):
    t.train()
    torch.save([t.model.state_dict(), t.optimizer.state_dict()], file := io.BytesIO())
    model, optimizer = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    t.model.load_state_dict({key: value.cpu().clone() for key, value in model.items()})
    t.optimizer.load_state_dict(optimizer)
    return t.train()


@right
def a_target_network(t):
    target, seen = copy.deepcopy(t.model), []
    for _ in range(2):
        seen.append(target(batch(9)).detach())
        t.train()
        target.load_state_dict(t.model.state_dict())
    return seen


@right
def go_on_with_a_pickled_model(t):
    t.model = pickle.loads(pickle.dumps(t.model))
    t.optimizer = t.new_optimizer()
    return t.train(3)


@right
def a_functional_call(t):
    torch.func.functional_call(t.model, dict(t.model.named_parameters()), batch(0)).backward()
    t.optimizer.step()


@right
def look_at_parameters(t):
    t.backward(0)
    weight = t.model.single.weight
    assert repr(t.model) and f"{weight} {weight.grad}"
    return weight.size(1), weight.is_leaf, weight.device.type == "cpu", weight.new_zeros(2)


@right
def clip_in_a_hook_of_the_inner_optimizer(t):
    inner = getattr(t.optimizer, "_local", t.optimizer)
    inner.register_step_pre_hook(
        lambda *_: ignore(utils.clip_grad_norm_(t.model.parameters(), 0.1))
    )
    return t.train(3)


@right
def replace_or_patch_a_feature(t):
    features = t.model.features
    features.extra = nn.Sequential(features.extra, nn.Tanh())
    forward = features.bag.forward
    features.bag.forward = lambda ids: 3 * forward(ids)
    seen = t.train()
    features.extra = features.extra[0]
    return seen


@right
def read_gradients_that_have_a_graph(t):
    t.model(batch(0)).backward(create_graph=True)
    seen = [one.detach().norm() for one in gradients(t)]
    utils.clip_grad_norm_(t.model.parameters(), 0.1)
    t.optimizer.step()
    return seen, t.train(1, lambda: t.model.single.weight.grad.norm())


@pytest.mark.filterwarnings("ignore:Full backward hook")
@pytest.mark.parametrize("habit", RIGHT)
def test_a_habit_gives_torchs_numbers(ps, name, habit):
    ours, torchs = Remote(ps, name), Local()
    assert_close(RIGHT[habit](ours), RIGHT[habit](torchs))
    assert_close(ours.outcome(), torchs.outcome())
    assert not all(map(torch.equal, ours.rows(), Local().rows())) or habit == "look_at_parameters"
