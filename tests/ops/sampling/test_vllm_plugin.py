"""The plug-in on stand-ins for its hosts. `make test-vllm` runs it inside the real vLLM."""

import logging
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

import pytest
import torch

import ascend_ragged_vllm
from support.processes import run

HOME, ASCEND_HOME = "vllm.v1.sample.ops.topk_topp_sampler", "vllm_ascend.sample.sampler"


def by_sorting(logits, k, p):
    ranked, order = logits.double().sort(dim=1, stable=True)
    if k is not None:
        ranked = ranked.masked_fill(
            ranked < ranked.gather(1, logits.shape[1] - k.long()[:, None]), -torch.inf
        )
    if p is not None:
        ranked = ranked.masked_fill(ranked.softmax(1).cumsum(1) <= 1 - p[:, None], -torch.inf)
    return ranked.scatter(1, order, ranked).to(logits.dtype)


def with_shards(logits, k, p, top_k=None):
    return by_sorting(logits, k, p) if top_k is None else "shards"


@pytest.fixture
def hosts(monkeypatch):
    monkeypatch.setenv("ASCEND_RAGGED_VLLM", "1")
    holders = {HOME: by_sorting, "vllm.v1.user": by_sorting, ASCEND_HOME: with_shards}
    for name in ["vllm_ascend", *holders]:
        monkeypatch.setitem(sys.modules, name, module := ModuleType(name))
        module.__spec__, module.apply_top_k_top_p = ModuleSpec(name, None), holders.get(name)
    return sys.modules


@pytest.mark.one_core_count
@pytest.mark.backends("cpu", "model", "npu")
@pytest.mark.parametrize("settings", ["k", "p", "kp"])
@pytest.mark.parametrize("home", [HOME, "vllm.v1.user", ASCEND_HOME])
def test_keeps_the_set_of_a_sort_among_many_ties(home, settings, hosts, backend):
    logits = (2 * torch.randn(6, 500)).round() / 2
    k = torch.tensor([1, 5, 20, 100, 499, 500], dtype=torch.int32) if "k" in settings else None
    p = torch.tensor([0.9, 0.83, 0.51, 0.99, 1, 0.3]) if "p" in settings else None
    ascend_ragged_vllm.register()
    assert hosts[home].apply_top_k_top_p not in (by_sorting, with_shards)
    actual = backend.run(hosts[home].apply_top_k_top_p, logits, k, p)
    expected = by_sorting(logits, k, p)
    assert torch.equal(actual.sort().values, expected.sort().values)
    assert backend.device == "npu" or torch.equal(actual, expected)


def test_logs_what_it_replaced_once_and_leaves_shards_alone(hosts, caplog):
    with caplog.at_level(logging.INFO):
        ascend_ragged_vllm.register()
        ascend_ragged_vllm.register()
    assert sorted(record.args[0] for record in caplog.records) == sorted(
        [HOME, "vllm.v1.user", ASCEND_HOME]
    )
    assert (
        hosts[ASCEND_HOME].apply_top_k_top_p(torch.ones(1, 2), None, torch.ones(1), 5) == "shards"
    )


def test_stops_on_a_version_that_it_does_not_understand(hosts):
    hosts[ASCEND_HOME].apply_top_k_top_p = lambda logits, settings: logits
    with pytest.raises(RuntimeError, match=r"version of vllm_ascend.*found \(logits, settings\)"):
        ascend_ragged_vllm.register()
    assert hosts[HOME].apply_top_k_top_p is by_sorting


def test_without_the_variable_it_imports_nothing():
    script = (
        "import sys, ascend_ragged_vllm; ascend_ragged_vllm.register(); "
        "print('imported:', sorted({'ascend_ragged', 'torch', 'vllm'} & set(sys.modules)))"
    )
    assert "imported: []" in run(sys.executable, "-c", script)
