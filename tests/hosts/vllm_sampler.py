"""Samples with the vLLM on the path, lets it load its plug-ins, and samples again."""

import importlib.util
import os
import time

import numpy
import torch
import vllm
from vllm.plugins import load_general_plugins
from vllm.v1.sample.ops import topk_topp_sampler

ROWS, VOCABULARY = 64, 49152


def with_the_sampler_class(logits, top_k, top_p):
    from vllm.v1.sample.logits_processor import LogitsProcessors
    from vllm.v1.sample.metadata import SamplingMetadata
    from vllm.v1.sample.sampler import Sampler

    metadata = SamplingMetadata(
        temperature=torch.full((ROWS,), 0.8),
        all_greedy=False,
        all_random=True,
        top_p=top_p,
        top_k=top_k,
        generators={row: torch.Generator().manual_seed(row) for row in range(ROWS)},
        max_num_logprobs=None,
        no_penalties=True,
        prompt_token_ids=None,
        frequency_penalties=None,
        presence_penalties=None,
        repetition_penalties=None,
        output_token_ids=[[]] * ROWS,
        allowed_token_ids_mask=None,
        bad_words_token_ids={},
        logitsprocs=LogitsProcessors(),
    )
    return Sampler()(logits, metadata).sampled_token_ids.flatten()


def with_the_workers_states(logits, top_k, top_p):
    from vllm.v1.worker.cpu.sampler import CPUSamplingStates

    states = CPUSamplingStates(ROWS, VOCABULARY, logits.device)
    for row in range(ROWS):
        k, p = 0 if top_k is None else int(top_k[row]), 1 if top_p is None else float(top_p[row])
        states.add_request(row, vllm.SamplingParams(temperature=0.8, top_k=k, top_p=p, seed=row))
    rows, logits = torch.arange(ROWS), logits.float()
    states.apply_temperature(logits, rows, numpy.arange(ROWS))
    kept = states.apply_top_k_top_p(logits, rows, numpy.arange(ROWS))
    # Its own draw needs a build of vLLM for the CPU.
    return kept.softmax(1).multinomial(1, generator=torch.Generator().manual_seed(0)).flatten()


def sample_all():
    has_class = importlib.util.find_spec("vllm.v1.sample.sampler")
    sample = with_the_sampler_class if has_class else with_the_workers_states
    torch.manual_seed(0)
    logits = (3 * torch.randn(ROWS, VOCABULARY)).bfloat16()  # Ties are common in bfloat16.
    k, p = torch.randint(1, 100, (ROWS,), dtype=torch.int32), 0.5 + torch.rand(ROWS) / 2
    for name, settings in {"top-k": (k, None), "top-p": (None, p), "both": (k, p)}.items():
        seconds = []
        for _ in range(3):
            copies = [None if each is None else each.clone() for each in (logits, *settings)]
            start = time.perf_counter()
            tokens = sample(*copies)
            seconds.append(time.perf_counter() - start)
        yield name, tokens, 1e3 * min(seconds)


theirs = list(sample_all())
os.environ["ASCEND_RAGGED_VLLM"] = "1"
load_general_plugins()
assert topk_topp_sampler.apply_top_k_top_p.is_ours
for (name, expected, before), (_, tokens, after) in zip(theirs, sample_all(), strict=True):
    same = int((tokens == expected).sum())
    print(
        f"vLLM {vllm.__version__}, {name}: {same} of {ROWS} equal, {before:.0f} -> {after:.0f} ms"
    )
    assert same == ROWS
