"""Each habit works on torch.nn, and ps-node refuses it with an error that names another way."""

import copy
import pickle

import pytest
import torch
from torch import nn
from torch.nn import utils
from torch.nn.utils import parametrize, prune
from torch.optim import swa_utils

import psnode
from models import DIM, ROWS, batch
from twins import Local, Remote

pytestmark = pytest.mark.filterwarnings("ignore:Using backward.. with create_graph")
REFUSED = {}


def refused(remedy, **habits):
    for title, habit in habits.items():
        REFUSED[title] = habit, remedy


def go_back(t, owner):
    t.train()
    best = copy.deepcopy(owner.state_dict())
    t.train(1)
    owner.load_state_dict(best)


def use_a_stale_copy(t, make, train_the_copy=False):
    other = make(t.model)
    if train_the_copy:
        t.model, other = other, t.model
        t.optimizer = t.new_optimizer()
    t.train(1)
    other(batch(0))


def step_both(t):
    second = t.new_optimizer()
    t.train(1)
    second.step()


def with_gradient(habit):
    return lambda t: t.train(1, lambda: habit(t.model.single.weight))


def without_grad(habit):
    return lambda t: torch.no_grad()(habit)(t.model.single.weight)


def average_states(t):
    first = copy.deepcopy(t.model.state_dict())
    t.train(1)
    last = t.model.state_dict()
    floats = [key for key, value in last.items() if value.is_floating_point()]
    t.model.load_state_dict(last | {key: (first[key] + last[key]) / 2 for key in floats})


def go_on_with_a_plain_optimizer(t):
    t.train(1)
    t.optimizer = torch.optim.SGD(t.model.parameters())
    t.train()


def penalize_the_gradient(t):
    t.model.single(batch(0)).square().sum().backward(create_graph=True)
    sum(one.square().sum() for one in [t.model.single.weight.grad]).backward()


def add_a_parameter(t):
    t.optimizer.param_groups[0]["params"].append(nn.Parameter(torch.ones(1)))
    t.train(1)


class Doubled(nn.Module):
    def forward(self, weight):
        return 2 * weight


refused(
    "psnode.torch.save",
    go_back_to_the_best=lambda t: go_back(t, t.model),
    go_back_in_the_optimizer=lambda t: go_back(t, t.optimizer),
    copy_the_optimizer=lambda t: copy.deepcopy(t.optimizer),
)
refused(
    "to_local",
    stale_copy=lambda t: use_a_stale_copy(t, copy.deepcopy),
    stale_pickle=lambda t: use_a_stale_copy(t, lambda model: pickle.loads(pickle.dumps(model))),
    stale_original=lambda t: use_a_stale_copy(t, copy.deepcopy, train_the_copy=True),
    average_weights=lambda t: swa_utils.AveragedModel(t.model).update_parameters(t.model),
    read_the_weight=lambda t: t.model.single.weight[3],
    weight_as_numpy=lambda t: t.model.single.weight.detach().cpu().numpy(),
    tied_output_layer=lambda t: torch.ones(DIM) @ t.model.single.weight.T,
    to_vector=lambda t: utils.parameters_to_vector(t.model.parameters()),
    export=lambda t: torch.export.export(t.model, (batch(0),)),
    trace=lambda t: torch.jit.trace(t.model.single, batch(0)),
    script=lambda t: torch.jit.script(t.model.single),
    fx=lambda t: torch.fx.symbolic_trace(t.model.single),
    vmap=lambda t: torch.vmap(t.model.single)(batch(0)),
)
refused(
    "table.assign",
    init_normal=lambda t: nn.init.normal_(t.model.single.weight),
    init_xavier=lambda t: [nn.init.xavier_uniform_(p) for p in t.model.parameters() if p.dim() > 1],
    init_by_type=lambda t: t.model.apply(
        lambda m: isinstance(m, nn.Embedding) and m.weight.data.normal_()
    ),
    from_pretrained=lambda t: type(t.model.single).from_pretrained(torch.ones(ROWS, DIM)),
    init_orthogonal=lambda t: nn.init.orthogonal_(t.model.single.weight),
    copy_into_data=lambda t: t.model.single.weight.data.copy_(torch.ones(ROWS, DIM)),
    set_data=lambda t: setattr(t.model.single.weight, "data", torch.ones(ROWS, DIM)),
    set_a_row=without_grad(lambda weight: weight.__setitem__(0, 0)),
    new_weight=lambda t: setattr(t.model.single, "weight", nn.Parameter(torch.ones(ROWS, DIM))),
    tie_two_tables=lambda t: setattr(t.model.single, "weight", t.model.features["extra"].weight),
    load_torchs_state=lambda t: t.model.load_state_dict(Local().model.state_dict()),
    cast_a_state=lambda t: t.model.load_state_dict(
        {key: value.half() for key, value in t.model.state_dict().items()}
    ),
    manual_step=with_gradient(lambda weight: weight.data.add_(weight.grad, alpha=-0.1)),
    weight_norm=lambda t: utils.parametrizations.weight_norm(t.model.single),
    spectral_norm=lambda t: utils.spectral_norm(t.model.single),
    parametrize=lambda t: parametrize.register_parametrization(t.model.single, "weight", Doubled()),
    prune=lambda t: prune.l1_unstructured(t.model.single, "weight", 0.5),
)
refused(
    "weight_decay",
    l2_penalty=lambda t: sum(one.square().sum() for one in t.model.parameters()),
    autograd_grad=lambda t: torch.autograd.grad(t.model(batch(0)), list(t.model.parameters())),
    set_weight_decay=lambda t: t.train(
        1, lambda: t.optimizer.param_groups[0].update(weight_decay=1)
    ),
)
refused(
    "output.register_hook",
    mask_a_row=with_gradient(lambda weight: weight.grad[3].zero_()),
    mask_rows=with_gradient(lambda weight: weight.grad.mul_(torch.ones(ROWS, 1))),
    add_noise=with_gradient(lambda weight: weight.grad.add_(torch.randn_like(weight.grad))),
    add_a_constant=with_gradient(lambda weight: weight.grad.add_(0.1)),
    mean_gradient=with_gradient(lambda weight: weight.grad.abs().mean()),
    row_norms=with_gradient(lambda weight: weight.grad.norm(dim=1)),
    count_zeros=with_gradient(lambda weight: (weight.grad == 0).sum()),
)
refused("module's output", max_norm=lambda t: setattr(t.model.single, "max_norm", 1))
refused("assign them again", reset_the_optimizer=lambda t: t.optimizer.state.clear())
refused(
    "step that",
    step_the_inner_one=lambda t: t.train(1, getattr(t.optimizer, "_local", t.optimizer).step),
)
refused("step that", go_on_with_a_plain_optimizer=go_on_with_a_plain_optimizer)
refused("on the module's output", penalize_the_gradient=penalize_the_gradient)
refused(
    "add_param_group",
    add_a_parameter=add_a_parameter,
    drop_a_group=lambda t: t.optimizer.param_groups.pop(0),
)
refused("without_marks", average_states=average_states)
refused("ps.drop", reset_parameters=lambda t: t.model.single.reset_parameters())
refused("one optimizer", step_two_optimizers=step_both)


@pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated")
@pytest.mark.parametrize("habit", REFUSED)
def test_a_habit_is_refused_with_its_remedy(ps, name, habit):
    run, remedy = REFUSED[habit]
    run(Local())
    with pytest.raises(psnode.Error, match=remedy):
        run(Remote(ps, name))
