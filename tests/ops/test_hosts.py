"""The drop-ins outside PyG, and operators that take sizes, inside host programs."""

import pytest
import torch

import ascend_ragged as ragged
from support.hosts import HOSTS, Calling, assert_serves_other_sizes, traced

pytestmark = pytest.mark.filterwarnings("ignore")
each_host = pytest.mark.parametrize("host", HOSTS, ids=lambda host: host.__name__)


@each_host
def test_unpad_and_pad(host):
    def ours(x, mask):
        tokens, indices, sums, _, used = ragged.unpad_input(x, mask)
        return ragged.pad_input(2 * tokens, indices, x.shape[0], x.shape[1]), tokens, sums, used

    def plain(x, mask):
        used = mask.sum(1).int()
        sums = torch.nn.functional.pad(used.cumsum(0), (1, 0)).int()
        return 2 * x * mask[..., None], x[mask], sums, used

    def inputs(n):
        return torch.randn(n, n + 1, 2, requires_grad=True), torch.rand(n, n + 1) < 0.6

    assert_serves_other_sizes(host, Calling(ours), plain, inputs)


@each_host
def test_logits_filter(host):
    def plain(x):
        return (x / 0.5).masked_fill(x < x.topk(3).values[:, -1:], -torch.inf)

    ours = Calling(lambda x: ragged.LogitsFilter(temperature=0.5, top_k=3)(None, x))
    assert_serves_other_sizes(host, ours, plain, lambda n: (torch.randn(n, 9).requires_grad_(),))


def test_a_trace_follows_the_sizes_that_operators_are_given():
    def every_size(x, index):
        nodes, value = x.shape[0], x[:, None]
        weight = ragged.graph_softmax(ragged.edge_dot(value, value, index, index), index, nodes)
        return (
            ragged.edge_aggregate(weight, value, index, index.flip(0), nodes),
            ragged.repeat(x, [nodes, 1]),
            ragged.fast_softmax((x @ x.t()).flatten(), [nodes], 1),
        )

    def inputs(n):
        return torch.randn(n, 2, requires_grad=True), torch.randint(n, (3 * n,))

    assert_serves_other_sizes(traced, Calling(every_size), every_size, inputs)


def test_results_may_be_changed_in_place():
    x = torch.randn(2, 4, 3, requires_grad=True)
    tokens, indices, *_ = ragged.unpad_input(x, torch.ones(2, 4))
    padded = ragged.pad_input(tokens.mul_(2), indices, 2, 4).mul_(2)
    ragged.LogitsFilter(top_k=12)(None, padded.flatten(1)).mul_(2).sum().backward()
    assert (x.grad == 8).all()


@pytest.mark.filterwarnings("error")
def test_vmap_needs_no_loop():
    x, mask = torch.randn(4, 2, 3), torch.tensor([[1, 0, 1], [0, 1, 0]])

    def each(rows):
        tokens, indices, *_ = ragged.unpad_input(rows, mask)
        return ragged.LogitsFilter(top_k=2)(None, ragged.pad_input(tokens, indices, 2, 3))

    torch.testing.assert_close(torch.vmap(each)(x), torch.stack([*map(each, x)]))
