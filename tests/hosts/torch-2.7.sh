#!/usr/bin/env bash
# Builds the package for conda-forge's torch 2.7.1, the oldest that we support, and runs pytest with
# these arguments. The in-place build is left alone. Needs micromamba.
set -euo pipefail
cd "$(dirname "$0")/../.."

work=$PWD/build/torch-2.7
if [[ ! -e $work/ready ]]; then
  micromamba create --quiet --yes --prefix "$work/env" --override-channels --channel conda-forge \
    python=3.11 pytorch-cpu=2.7.1 pytorch_geometric transformers numpy \
    pip setuptools cmake ninja pybind11 pytest pytest-xdist hypothesis psutil
  touch "$work/ready"
fi
export PATH=$work/env/bin:$PATH CONDA_PREFIX=$work/env # Its inductor looks for headers there.

rm -rf "$work/site"
python setup.py --quiet build --build-lib "$work/site"
echo "$work/site" >"$(python -c \
  'import sysconfig; print(sysconfig.get_path("purelib"))')/ascend_ragged_build.pth"

python -m pytest -p no:cacheprovider "$@"
