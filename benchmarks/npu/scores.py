"""`token_logprobs` with entropy and backward, counted on the host model."""

import torch

import ascend_ragged
from harness import Settings, draw
from tables import Table, judged

from .counts import BYTES_PER_US, CORES, npu_model

# Rows, vocabulary, and the most reads that the estimate may take.
SHAPES = [(96, 49_152, 10), (1, 151_936, None), (2_048, 512, None)]


def run(settings: Settings) -> None:
    table = Table(
        f"token_logprobs with entropy and backward, bfloat16: host model, {CORES} cores; "
        "no NPU was used",
        ["workload", "traffic / logits", "estimated µs", "in reads at 1.4 TB/s", "cores a launch"],
    )
    for rows, vocabulary, most_reads in SHAPES:
        if not settings.wants_row(name := f"token_logprobs, [{rows}, {vocabulary}]"):
            continue
        logits = draw([rows, vocabulary], torch.bfloat16).to("npu").requires_grad_()
        tokens, grad = (torch.arange(rows) % vocabulary).to("npu"), draw([rows]).to("npu")
        with npu_model.record() as record:
            results = ascend_ragged.token_logprobs(
                logits, tokens, temperature=0.7, return_entropy=True
            )
            torch.autograd.grad(results, logits, (grad, grad))
        table.add(
            name,
            judged(record.gm_bytes / logits.nbytes, 3.3),
            f"{record.estimated_us:.1f}",
            judged(record.estimated_us * BYTES_PER_US / logits.nbytes, most_reads),
            ", ".join(str(launch.blocks) for launch in record.kernels),
        )
