"""Each of the model's checks is tripped by a small faulty kernel."""

import functools
import re
from pathlib import Path

import pytest
import torch

import npu_model
from npu_model.launchers import find_kernels

PROBES = Path(npu_model.__file__).parent / "probes"

OPERAND_FAULTS = {
    "reads_past_gm": "GM access out of bounds: 32 bytes at byte 4080 of an allocation of 4096",
    "writes_before_gm": "GM access out of bounds: 32 bytes at byte -32",
    "passes_declared_size": "past the size given to SetGlobalBuffer",
    "writes_into_next_buffer": "UB access out of bounds: bytes 0 to 1028 of a buffer of 1024",
    "gathers_past_buffer": "Gather: UB access out of bounds",
    "misaligns_ub": "misaligned: UB address 4",
    "misaligns_gm": "misaligned: GM byte 2",
    "overflows_ub": "UB overflow: 188192 bytes",
    "adds_bfloat": "Add: unsupported dtype bfloat16",
    "casts_without_rounding": "no float to bfloat16 with CAST_NONE",
    "orders_integers": "int32 with EQ only",
    "masks_too_many_lanes": "mask is 65",
    "copies_too_many_bursts": "blockCount is 4096",
    "overlaps_partly": "partly overlap",
    "reads_earlier_repeat": "an earlier repeat wrote",
    "broadcasts_in_place": "Brcb: source and destination overlap",
    "widens_in_place": "Cast: source and destination partly overlap",
    "computes_on_fresh_ub": "Exp: uses never-written data",
    "computes_on_fresh_gm": "Exp: uses never-written data",
    "reads_fresh_gm": "GetValue: uses never-written data",
    "accumulates_into_fresh_gm": "DataCopy: uses never-written data",
    "uses_garbage_padding": "never-written data at byte 4",
    "uses_what_follows_packed": "Exp: uses never-written data at byte 20",
    "sorts_nan": "sorts a NaN",
    "merges_ascending_list": "not in descending order",
}
ORDERING_FAULTS = {
    "skips_vector_barrier": "missing PipeBarrier<PIPE_V>",
    "computes_before_load": "missing flag MTE2_V",
    "reloads_while_computing": "missing flag V_MTE2",
    "sets_flag_too_early": "missing flag V_MTE3",
    "stores_before_scalar_write": "missing flag S_MTE3",
    "stores_twice": "missing PipeBarrier<PIPE_MTE3>: writes GM byte 28",
    "reads_back_too_early": "missing flag MTE3_MTE2",
    "trusts_deque_for_scalars": "missing flag MTE2_S",
    "sets_flag_twice": "V_S 0 is set twice",
    "waits_for_nothing": "V_S 0, which is not set",
    "leaves_flag_set": "V_S 0 is left set",
    "takes_reserved_event": "the event id is 6",
    "dequeues_nothing": "the queue is empty",
    "allocates_too_many": "all 2 buffers are in use",
    "exceeds_depth": "full at its depth of 1",
    "frees_twice": "already freed",
    "uses_after_free": "after FreeTensor",
    "never_frees": "never freed",
    "uses_after_reset": "after its TPipe was reset",
    "cores_write_same_bytes": "race between cores: writes GM byte 28, which another core writes",
    "core_overwrites_shared_input": "writes GM byte 0, which another core reads",
    "cores_share_cache_line": "race between cores on the scalar cache line",
    "leaves_line_dirty": "at exit: missing DataCacheCleanAndInvalid: the line at GM byte 64",
    "copies_from_dirty_line": "is dirty in the scalar cache",
    "reads_stale_line": "holds a stale line",
    "leaves_atomic_on": "an atomic mode is left on",
}
USAGE_FAULTS = {
    "takes_all_events": "all 8 event ids of V_S are taken",
    "releases_unallocated_event": "event id 0 of V_S is not allocated",
    "takes_event_of_queue": "MTE2_V 0 is set twice",
    "bars_scalar_pipe": "the scalar pipe takes no barrier",
    "opens_second_pipe": "only one TPipe",
    "skips_init_buffer": "InitBuffer has not been called",
    "enqueues_foreign_tensor": "not from this queue",
    "has_too_many_queue_buffers": "queue buffers at this position is 10",
    "has_too_many_buffers": "the number of buffers is 65",
    "uses_unbacked_tensor": "no buffer backs",
    "loads_twice": "missing PipeBarrier<PIPE_MTE2>",
    "mismatches_atomic_type": "atomic mode is for int32",
    "copies_part_of_element": "not a whole number of float",
    "masks_all_lanes_off": "the mask is empty",
    "gathers_between_elements": "byte offset 2 is not a multiple of 4",
    "merges_one_list": "validBit is 1",
    "repeats_uneven_merge": "four equal adjacent lists",
    "asks_for_no_merge": "must follow a MrgSort",
}
FAULTS = {
    "operand_faults.cpp": OPERAND_FAULTS,
    "ordering_faults.cpp": ORDERING_FAULTS,
    "usage_faults.cpp": USAGE_FAULTS,
}


@functools.cache
def kernels_in(file):
    return npu_model.KernelFile(PROBES / file)


def violation(file, kernel):
    npu_model.configure()
    gm, fresh = torch.arange(1024.0).to("npu"), torch.empty(1024, device="npu")
    with pytest.raises(RuntimeError) as caught:
        kernels_in(file).launch(kernel, gm, fresh, blocks=2)
    return str(caught.value)


@pytest.mark.parametrize(("file", "kernel"), [(f, k) for f in FAULTS for k in FAULTS[f]])
def test_fault_is_reported(file, kernel):
    message = violation(file, kernel)
    assert message.startswith(f"kernel {kernel}, core ")
    assert FAULTS[file][kernel] in message
    assert re.search(rf"({file}|bench\.h):\d+", message)


@pytest.mark.parametrize("file", FAULTS)
def test_every_faulty_kernel_is_tried(file):
    assert {kernel.name for kernel in find_kernels(PROBES / file)} == set(FAULTS[file])


def test_report_quotes_the_call_chain_of_both_accesses():
    message = violation("ordering_faults.cpp", "reads_back_too_early")
    places = re.findall(r"at (/.+):(\d+)", message)
    lines = [Path(file).read_text().splitlines()[int(line) - 1].strip() for file, line in places]
    assert lines[0].startswith("DataCopy(tensor, global")
    assert lines[1] == "loaded(fresh);"
    assert lines[2].startswith("DataCopy(global")


def test_report_gives_addresses_without_addr2line(monkeypatch):
    kernels_in("operand_faults.cpp")
    monkeypatch.setenv("PATH", "")
    assert re.search(r"\.so offsets 0x", violation("operand_faults.cpp", "misaligns_ub"))


def test_model_works_after_a_violation():
    violation("ordering_faults.cpp", "leaves_atomic_on")
    x, y = torch.arange(100.0), torch.empty(100, device="npu")
    kernels_in("pipelines.cpp").launch("twice", x.to("npu"), y, 100, 16)
    assert torch.equal(y.cpu(), 2 * x)


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ("double d = n; out.SetValue(0, static_cast<float>(d / 3 + 1));", "computes in double"),
        ("out.SetValue(0, __builtin_expf(n));", r"cpp:3: device code calls expf"),
        ("out.SetGlobalBuffer((float*)gm);", "deleted|qualifier"),
        ("half h = n; out.SetValue(0, static_cast<float>(h + h));", r"operator\+|invalid operands"),
    ],
)
def test_code_that_the_device_compiler_rejects_does_not_build(tmp_path, statement, complaint):
    source = tmp_path / "rejected.cpp"
    source.write_text(
        f'#include "{PROBES / "bench.h"}"\n'
        'extern "C" __global__ __aicore__ void rejected(GM_ADDR gm, float n) {\n'
        f"auto out = global<float>(gm); {statement} }}\n"
    )
    with pytest.raises(RuntimeError, match=complaint):
        npu_model.KernelFile(source)
