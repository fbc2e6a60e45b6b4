#!/usr/bin/env bash
# Runs the CPU kernels' tests under AddressSanitizer and UBSan at each SIMD level that this CPU has,
# and then hostile calls through the NPU's host code, on the model. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/../.."

work=$PWD/build/sanitizers
export SANITIZER_FLAGS="-g1 -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all"
read -r torch_root torch_version cxx11_abi < <(python -c \
  'import torch; print(torch.__path__[0], torch.__version__, int(torch.compiled_with_cxx11_abi()))')
cmake -S . -B "$work/cmake" -GNinja -DCMAKE_INSTALL_PREFIX="$work/site/ascend_ragged" \
  -DCMAKE_CXX_FLAGS="-O1 $SANITIZER_FLAGS" \
  -DPython_EXECUTABLE="$(command -v python)" -Dpybind11_DIR="$(python -m pybind11 --cmakedir)" \
  -DTORCH_ROOT="$torch_root" -DTORCH_VERSION="$torch_version" -DTORCH_CXX11_ABI="$cxx11_abi"
cmake --build "$work/cmake"
mkdir -p "$work/site"
tar -C python --exclude '*.so' --exclude __pycache__ -c ascend_ragged ascend_ragged_vllm.py | tar -C "$work/site" -x
cmake --install "$work/cmake" --component package

# The block pool would hide an overrun from the sanitizer, and Python never frees everything.
export ASCEND_RAGGED_CPU_CACHE_MB=0 ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1
# On an abort, Python says which test was running.
export ASAN_OPTIONS=$ASAN_OPTIONS:abort_on_error=1 UBSAN_OPTIONS=abort_on_error=1:print_stacktrace=1
export PYTHONPATH=$work/site:$PWD/tests

sanitized_pytest() {
  LD_PRELOAD="$(c++ -print-file-name=libasan.so) $(c++ -print-file-name=libstdc++.so)" \
    python -m pytest --capture=sys "$@" \
    2> >(grep --line-buffered -v 'WARNING: AddressSanitizer failed to allocate' >&2)
}
sanitized_pytest --every-simd-level -k "cpu and not compile and not cpu_memory" \
  tests/hostile tests/runtime/test_work_sharing.py tests/ops "$@"
# A test of the resident size would otherwise measure the freed memory that the sanitizer holds.
ASAN_OPTIONS=$ASAN_OPTIONS:quarantine_size_mb=0 \
  sanitized_pytest --every-simd-level -k cpu_memory tests/ops "$@"
sanitized_pytest -p hosts.sanitized_model -k model tests/hostile "$@"
