#!/usr/bin/env bash
# Cross-compiles the CPU library for aarch64 and runs the NEON kernels under qemu-user. Arguments go
# to pytest. Needs Debian's g++-aarch64-linux-gnu, qemu-user and mmdebstrap.
set -euo pipefail
cd "$(dirname "$0")/../.."

torch_version=${AARCH64_TORCH:-2.7.1} # The oldest that we support, and common on Ascend hosts.
work=$PWD/build/aarch64
root=$work/root
site=$work/site-$torch_version

if [[ ! -e $root/ready ]]; then
  rm -rf "$root"
  mkdir -p "$work"
  mmdebstrap --quiet --variant=extract --architectures=arm64 \
    --include=python3,libpython3-dev,libstdc++6 "$(. /etc/os-release && echo "$VERSION_CODENAME")" "$root"
  touch "$root/ready"
fi
python_name=$(basename "$(readlink "$root/usr/bin/python3")")
if [[ ! -e $site/ready ]]; then
  python -m pip install --quiet --no-compile --target "$site" --only-binary :all: --no-deps \
    --platform manylinux_2_28_aarch64 "--python-version=${python_name#python}" "torch==$torch_version"
  python -m pip install --quiet --no-compile --target "$site" --only-binary :all: \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
    "--python-version=${python_name#python}" \
    numpy pytest hypothesis filelock fsspec jinja2 networkx sympy typing_extensions
  touch "$site/ready"
fi

cmake -S . -B "$work/cmake-$torch_version" -GNinja -DCMAKE_BUILD_TYPE=Release \
  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
  -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_INSTALL_PREFIX="$site/ascend_ragged" \
  -DCMAKE_CXX_FLAGS="-idirafter $root/usr/include" \
  -DPython_INCLUDE_DIR="$root/usr/include/$python_name" -DPYBIND11_USE_CROSSCOMPILING=ON \
  -DPYTHON_MODULE_EXTENSION=.so -DPYTHON_IS_DEBUG=OFF -DPYTHON_MODULE_DEBUG_POSTFIX= \
  -Dpybind11_DIR="$(python -m pybind11 --cmakedir)" \
  -DTORCH_ROOT="$site/torch" -DTORCH_VERSION="$torch_version" -DTORCH_CXX11_ABI=1
cmake --build "$work/cmake-$torch_version"
tar -C python --exclude '*.so' --exclude __pycache__ -c ascend_ragged ascend_ragged_vllm.py | tar -C "$site" -x
cmake --install "$work/cmake-$torch_version" --component package

# The two ignored files import PyG, which is not installed here.
PYTHONPATH=$site qemu-aarch64 -cpu neoverse-n1 -L "$root" "$root/usr/bin/$python_name" \
  -m pytest -p no:cacheprovider -m every_simd_level -k cpu \
  --ignore tests/ops/grouping/test_graph.py --ignore tests/ops/sampling/test_generate.py \
  tests/runtime/test_{simd_levels,work_sharing}.py tests/ops "$@"
