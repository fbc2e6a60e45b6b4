"""The Ascend C kernels of the sampling operators, counted on the host model."""

from functools import partial

import torch

import ascend_ragged
from harness import Settings
from tables import Table, judged
from workloads import TOP_K, TOP_P, VOCABULARY, sampling_extras, zipf_logits

from . import scores
from .counts import BYTES_PER_US, CORES, Counts, Targets, npu_model

TARGETS = Targets(traffic=6)


def _run_logits(settings: Settings) -> None:
    counts = Counts(f"Sampling, float32 rows of {VOCABULARY:,}", "a row")
    single_rows = {}
    for rows in (1, 32):
        logits = zipf_logits(rows).to("npu")
        u = torch.rand(rows, generator=torch.Generator().manual_seed(0)).to("npu")
        calls = {
            "sample": partial(ascend_ragged.sample, logits, uniform=u),
            "filter_logits": partial(ascend_ragged.filter_logits, logits),
        }
        for op, call in calls.items():
            for top_k in (0, TOP_K):
                name = f"{op}, {f'top-k {top_k}, ' if top_k else ''}top-p {TOP_P}, B={rows}"
                if not settings.wants_row(name):
                    continue
                with npu_model.record() as record:
                    counts.add(
                        name, partial(call, top_k=top_k, top_p=TOP_P), [logits], rows, TARGETS
                    )
                if rows == 1:
                    single_rows[name] = record.kernels

    cores = Table(
        f"One row on the host model's {CORES} cores, launch by launch",
        ["workload", "cores".ljust(24), "estimated µs".ljust(36)],
    )
    for name, launches in single_rows.items():
        cores.add(
            name,
            ", ".join(str(launch.blocks) for launch in launches),
            ", ".join(f"{launch.estimated_us:.1f}" for launch in launches),
        )


def _compare_with_top_p(settings: Settings) -> None:
    table = Table(
        f"Sampling beside top-p alone: estimates on the host model, {CORES} cores; no NPU was used",
        ["workload", "estimated µs", "over top-p alone", "launch by launch".ljust(44)],
    )
    for rows in (1, 32):
        logits, u = zipf_logits(rows).to("npu"), torch.full((rows,), 0.5).to("npu")
        with npu_model.record() as alone:
            ascend_ragged.sample(logits, top_p=TOP_P, uniform=u)
        calls = {name: (call, 1.5) for name, call in sampling_extras(rows, "npu").items()}
        if rows == 1:
            calls["top_n=20"] = (
                partial(ascend_ragged.sample_with_logprobs, top_n=20, top_p=TOP_P),
                1.3,
            )
        for name, (call, target) in calls.items():
            if settings.wants_row(name := f"{name}, B={rows}"):
                with npu_model.record() as record:
                    call(logits, uniform=u)
                launches = ", ".join(f"{launch.estimated_us:.0f}" for launch in record.kernels)
                ratio = judged(record.estimated_us / alone.estimated_us, target)
                table.add(name, f"{record.estimated_us:.1f}", ratio, launches)


def _run_serving(settings: Settings) -> None:
    table = Table(
        f"bfloat16 [96, 49152]: estimates on the host model, {CORES} cores; no NPU was used",
        ["workload", "estimated µs", "reads of the logits", "launches"],
    )
    logits, u = zipf_logits(96, 49_152).bfloat16().to("npu"), torch.linspace(0, 1, 96).to("npu")
    for top_k, top_p, target in ((0, 0.9, 14), (20, 0.8, 7)):
        if settings.wants_row(
            name := f"sample, {f'top-k {top_k}, ' if top_k else ''}top-p {top_p}"
        ):
            with npu_model.record() as record:
                ascend_ragged.sample(logits, top_k=top_k, top_p=top_p, uniform=u)
            reads = judged(record.estimated_us * BYTES_PER_US / logits.nbytes, target)
            table.add(name, f"{record.estimated_us:.1f}", reads, str(record.launches))


def _run_topp_sample(settings: Settings) -> None:
    # A search reads little of its input, so traffic relative to it would say nothing.
    table = Table(
        f"topp_sample on the host model, float32 rows of {VOCABULARY:,}",
        ["workload", "bytes a row", "transfers a row", "cores", "estimated µs"],
    )
    for rows in (1, 32, 512):
        name = f"topp_sample, B={rows}"
        if not settings.wants_row(name):
            continue
        sums = torch.linspace(0, 1, VOCABULARY).repeat(rows, 1).to("npu")
        p = torch.full((1, 1), TOP_P).to("npu")
        u = torch.rand(rows, generator=torch.Generator().manual_seed(0)).to("npu")
        with npu_model.record() as record:
            ascend_ragged.topp_sample(sums, p, u)
        table.add(
            name,
            f"{record.gm_bytes / rows:.0f}",
            f"{record.transfers / rows:.1f}",
            str(max(launch.blocks for launch in record.kernels)),
            judged(record.estimated_us, 15 if rows == 1 else None),
        )


def run(settings: Settings) -> None:
    _run_logits(settings)
    _compare_with_top_p(settings)
    _run_serving(settings)
    _run_topp_sample(settings)
    scores.run(settings)
