#!/usr/bin/env bash
# Runs vLLM's own sampler with and without the plug-in, in vllm-ascend's version and in the newest.
# The sampler is plain torch, so vLLM is installed without its build for a GPU or that build's packages.
set -euo pipefail
cd "$(dirname "$0")/../.."

work=$PWD/build/vllm
install() { [[ -d $work/$1 ]] || python -m pip install --quiet --no-deps --target "$work/$1" "${@:2}"; }
python -m pip install --quiet pydantic aiohttp requests
install imports cbor2 cachetools msgspec pyzmq blake3 py-cpuinfo cloudpickle pybase64 pillow gguf \
  einops openai openai-harmony prometheus_client sniffio distro jiter httpx httpcore uvloop
install 0.23.0 vllm==0.23.0
install newest vllm

for version in 0.23.0 newest; do
  PYTHONPATH=$work/$version:$work/imports:${PYTHONPATH:-} python tests/hosts/vllm_sampler.py
done
