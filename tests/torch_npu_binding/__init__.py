"""Builds the NPU wheel and runs it under the real torch_npu, on a stand-in for CANN."""
