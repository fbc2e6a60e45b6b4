"""Imported at start-up, this lets torch_npu load beside a torch built with another pybind11.

Its distributed classes derive from torch's, and it crashes when its pybind11 does not know those.
Devices, streams, formats and the task queue need none of them.
"""

import sys
from importlib.machinery import ExtensionFileLoader
from unittest.mock import MagicMock

_execute = ExtensionFileLoader.exec_module


def _execute_without_distributed(loader, module):
    _execute(loader, module)
    if module.__name__ == "torch_npu._C":
        module._c10d_npu_init = lambda: True
        module._distributed_c10d = sys.modules["torch_npu._C._distributed_c10d"] = MagicMock()
        del module._rpc_npu_init


ExtensionFileLoader.exec_module = _execute_without_distributed
