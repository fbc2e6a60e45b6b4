"""vLLM's entry point. It lies outside the package, so that loading it imports nothing."""

import os


def register() -> None:
    if os.environ.get("ASCEND_RAGGED_VLLM") == "1":
        from ascend_ragged.vllm import replace_filters

        replace_filters()
