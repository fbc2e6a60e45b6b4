"""A pytest plugin: builds the model's host code, csrc/npu with its planners, with sanitizers."""

import os

from npu_model import build

_FLAGS = os.environ["SANITIZER_FLAGS"].split()

build.BUILD = build.BUILD.with_name(f"{build.BUILD.name}-sanitizers")
build._WITH_TORCH += _FLAGS
build._TORCH_LIBRARIES += _FLAGS

# This process has loaded the sanitizer. The compilers that it starts would be slow under it.
os.environ.pop("LD_PRELOAD", None)
