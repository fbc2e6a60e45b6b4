import contextlib

import npu_model

# Built-in operators may only allocate, view, fill, copy and draw random numbers.
PERMITTED_ATEN_OPS = {"fill_", "zero_", "copy_", "_copy_from", "_to_copy", "clone", "uniform_"}


@contextlib.contextmanager
def only_our_kernels():
    """On the host model, the block must launch kernels, and neither sync nor compute otherwise."""
    with npu_model.record() as record:
        yield record
    assert record.launches > 0
    assert record.host_syncs == 0
    names = {name.removeprefix("aten::").partition(".")[0] for name in record.aten_ops}
    assert names <= PERMITTED_ATEN_OPS
