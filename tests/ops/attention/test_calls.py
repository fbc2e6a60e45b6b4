"""Special values, layouts, determinism, higher derivatives, compilers and costs."""

from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

import ascend_ragged as ragged
import npu_model
from ascend_ragged.attention import portable
from support.accuracy import assert_accurate
from support.backends import deterministic_with_threads, same_bits
from support.compiling import compiled, quick_inductor
from support.hosts import HOSTS, Calling, assert_serves_other_sizes
from support.layouts import LAYOUTS
from support.transforms import TRANSFORMS

from ..edges.test_costs import peak_growth
from .cases import CASES
from .problem import EXTRAS, KINDS, Problem

pytestmark = pytest.mark.one_core_count
each_kind = pytest.mark.parametrize("kind", KINDS)


def test_known_answer_with_the_default_factors(backend):
    index, value = torch.tensor([[0, 1], [1, 1]]), torch.tensor([[[4.0]], [[8.0]]])
    third = torch.tensor(3.0).log()  # The second edge gets three times the weight of the first.
    key = torch.stack([0 * third, third / 2]).view(2, 1, 1).expand(2, 1, 4)
    scores = torch.stack([-5 * third, 0 * third])[:, None]
    for out in (
        backend.run(ragged.graph_attention, torch.ones(2, 1, 4), key, value, index),
        backend.run(ragged.gat_attention, scores, torch.zeros(2, 1), value, index),
    ):
        assert_close(out.flatten(), torch.tensor([0.0, 7.0]))


@pytest.mark.parametrize("kind", ["dot", "gat"])
@pytest.mark.parametrize("degree", [3, 5000])
@pytest.mark.parametrize("special", [torch.nan, torch.inf, -torch.inf, "all masked"])
def test_a_special_score_stays_in_its_node_and_head(special, degree, kind, backend):
    index = torch.stack([torch.randint(9, (3 * degree,)), torch.arange(3 * degree) % 3])
    problem = Problem.on(kind, index, (9, 4), extras=["bias"], return_weights=True)
    bias = problem.floats["bias"]
    if special == "all masked":
        bias[1::3, 1] = -torch.inf
    else:  # Of a hub, whole blocks and pieces.
        bias[1 : 2 * degree : 3, 1] = special
    problem.verify(backend, gradients=special in (-torch.inf, "all masked"))


@pytest.mark.parametrize("columns", [2, 40], ids=["at the nodes", "at the edges"])
@pytest.mark.parametrize("left_out", [(), ("key",), ("value",), ("key", "value")], ids=str)
@pytest.mark.parametrize("hooked", [False, True])
def test_edge_matrices_as_linear_layers(hooked, left_out, columns, backend):
    """The oracle gets each bias as the weight of one more feature, which is always 1."""
    problem = Problem.with_everything(
        "dot", counts=(7, 7), value_depth=4, columns=columns + 1, dropout_p=0.3
    )
    problem.floats["edge_attr"][:, -1] = 1
    for name in left_out:
        problem.floats[name].zero_()

    def call(floats, graph):
        given = floats | dict.fromkeys(left_out) | {"edge_attr": floats["edge_attr"][:, :-1]}
        for name in ("edge_to_key", "edge_to_value"):
            given[name] = linear = torch.nn.Linear(1, 1, device="meta")
            del linear.weight, linear.bias
            linear.weight, linear.bias = floats[name][:, :-1], floats[name][:, -1]
            if hooked:
                linear.weight, linear.bias = linear.weight / 2, linear.bias / 2
                linear.register_forward_hook(lambda _, __, out: 2 * out)
        return problem.call(given, graph)

    names = {"query", "key", "value", "bias", "edge_to_key", "edge_to_value"} - set(left_out)
    problem.verify(backend, call=call, gradients=names)


def test_a_dropout_mask_stands_in_for_the_draw(backend):
    problem, kept = Problem.random("gat", factor=0.2), torch.rand(60, 3) < 0.5
    out = backend.run(
        lambda *args: ragged.gat_attention(*args[:-1], dropout_p=0.75, dropout_mask=args[-1]),
        *problem.floats.values(),
        problem.edge_index,
        kept,
    )
    assert_accurate(out, problem.expected(4.0 * kept)[0], torch.float32)


@each_kind
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(layout, kind, backend):
    problem = Problem.with_everything(kind, depth=8, columns=8)
    replace(
        problem,
        floats={name: layout(t) for name, t in problem.floats.items()},
        edge_index=layout(problem.edge_index),
        grads=tuple(map(layout, problem.grads)),
    ).verify(backend, prepared=False)


@each_kind
@pytest.mark.backends("cpu")
def test_the_same_bits_at_any_thread_count(kind, backend):
    problem, outcomes = CASES["a hub of targets"](kind), []
    for threads in (1, 2, 5):
        with deterministic_with_threads(threads):
            results, gradients = problem.outcome(backend)
        # The matrices' gradients are torch's own products.
        outcomes.append([*results, *(t for n, t in gradients.items() if "edge_to" not in n)])
    assert all(map(same_bits, outcomes[0], outcomes[1]))
    assert all(map(same_bits, outcomes[0], outcomes[2]))


@each_kind
@pytest.mark.backends("cpu")
def test_autocast_changes_nothing(kind, backend):
    with torch.autocast("cpu", torch.bfloat16):
        Problem.with_everything(kind).verify(backend, gradients=False)


@each_kind
@pytest.mark.backends("cpu", "portable")
def test_first_second_and_forward_derivatives(kind, backend):
    problem = Problem.with_everything(
        kind, edges=7, counts=(3, 4), heads=2, depth=2, columns=2, dropout_p=0.3
    )
    floats, graph = problem.to(torch.float64).floats, ragged.Graph(problem.edge_index, (3, 4))

    def function(*tensors):
        torch.default_generator.manual_seed(1)
        return problem.call(dict(zip(floats, tensors, strict=True)), graph)

    leaves = [t.requires_grad_() for t in floats.values()]
    assert torch.autograd.gradcheck(function, leaves, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(function, leaves, check_fwd_over_rev=True, fast_mode=True)


@pytest.mark.backends("cpu", "portable")
def test_gatv2s_derivatives_where_the_features_come_in_slices(backend, monkeypatch):
    monkeypatch.setattr(portable, "_ELEMENTS_AT_A_TIME", 60 * 3 * 2)
    problem = Problem.random("gatv2", extras=["edge_term"]).to(torch.float64)
    problem.verify(backend)
    floats = {name: t.requires_grad_() for name, t in problem.floats.items()}
    source, target, att, term = leaves = list(floats.values())
    src, dst = problem.edge_index
    scores = (torch.nn.functional.leaky_relu(source[src] + target[dst] + term, 0.25) * att).sum(2)
    terms = (dst == torch.arange(7)[:, None])[..., None] * scores.exp()
    dense = torch.einsum("neh,ehd->nhd", terms / terms.sum(1, True).clamp(min=1e-99), source[src])

    def second_derivatives(out):
        first = torch.autograd.grad(out.square().sum(), leaves, create_graph=True)
        return torch.autograd.grad(sum(t.square().sum() for t in first), leaves)

    ours = problem.call(floats, problem.edge_index)[0]
    assert_close(second_derivatives(ours), second_derivatives(dense))


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_torch_func(transform):
    index = torch.randint(4, (2, 11))
    count = torch.zeros(4, 4).index_put((index[1], index[0]), torch.ones(11), accumulate=True)
    count = count.fill_diagonal_(1).double()

    def dense(x):
        return (x @ x.t() + count.log()).softmax(1) @ x

    def ours(x):
        return ragged.graph_attention(*[x[:, None]] * 3, index, scale=1, self_loops=True)[:, 0]

    x = torch.randn(4, 3).double()
    assert_close(TRANSFORMS[transform](ours, x), TRANSFORMS[transform](dense, x))


@each_kind
@pytest.mark.parametrize("prepared", [True, False])
@pytest.mark.backends("cpu", "model")
def test_one_compiled_graph_serves_every_size(prepared, kind, backend, fresh_compiler):
    # Sizes that happened to be equal would tie the graph to this problem's own tensors.
    call, _ = compiled(Problem.with_everything(kind, edges=41, counts=(17, 5)).call)
    for edges, counts, stance in ((60, (11, 7), "default"), (130, (23, 14), "fail_on_recompile")):
        with torch.compiler.set_stance(stance):
            Problem.with_everything(kind, edges=edges, counts=counts).verify(
                backend, prepared, call
            )


@pytest.mark.backends("cpu")
def test_inductor(backend, fresh_compiler):
    problem = Problem.with_everything("gat")
    with quick_inductor():
        problem.verify(backend, call=compiled(problem.call, "inductor")[0])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("host", HOSTS[:2] + HOSTS[3:], ids=lambda host: host.__name__)
def test_a_graph_built_inside_a_host_program(host):
    def ours(x, index):
        return ragged.gatv2_attention(x, x, x[0], ragged.Graph(index, x.shape[0]), self_loops=True)

    def inputs(n):
        return torch.randn(n, 2, 3, requires_grad=True), torch.randint(n, (2, 3 * n))

    assert_serves_other_sizes(host, Calling(ours), ours, inputs)


@each_kind
@pytest.mark.backends("cpu")
def test_memory_does_not_follow_the_edges_features(kind, backend):
    Problem.random(kind).outcome(backend)  # The first backward pass imports modules.
    extras = [name for name in EXTRAS[kind] if name != "edge_term"]
    problem = Problem.random(kind, 200_000, heads=2, depth=512, columns=8, extras=extras)
    assert peak_growth(lambda: problem.outcome(backend)) < 200_000 * 2 * 512 * 4 / 10


@each_kind
@pytest.mark.backends("model")
@pytest.mark.parametrize(("prepared", "groupings"), [(True, 0), (False, 2)])
def test_a_step_needs_no_sync_and_groups_each_side_once(prepared, groupings, kind, backend):
    problem = Problem.with_everything(kind, dropout_p=0.5)
    floats = {name: backend.put(t).requires_grad_() for name, t in problem.floats.items()}
    index, grad = backend.put(problem.edge_index), backend.put(problem.grads[0])
    graph = ragged.Graph(index, problem.counts) if prepared else index
    with npu_model.record() as record:
        problem.call(floats, graph)[0].backward(grad)
    assert record.host_syncs == 0
    assert sum("survey" in launch.name for launch in record.kernels) == groupings
