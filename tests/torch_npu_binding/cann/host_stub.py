"""host_stub.py HEADERS STUB SOURCE...: writes launchers that pass on to the host model's."""

import sys
from pathlib import Path

import launchers  # The model's, copied beside this file.

headers, stub, *sources = map(Path, sys.argv[1:])
headers.mkdir(parents=True, exist_ok=True)
text = """#include <cstdint>
typedef void* aclrtStream;
extern "C" void* stand_in_begin_launch(const char* launcher, uint32_t blocks, void* stream);
extern "C" uint32_t stand_in_end_launch(uint32_t status);
"""
for kernel in (kernel for source in sources for kernel in launchers.find_kernels(source)):
    name = f"aclrtlaunch_{kernel.name}"
    (headers / f"{name}.h").write_text(launchers.header(kernel))
    values = "".join(f", {parameter}" for _, parameter in kernel.parameters)
    text += f"""
extern "C" {kernel.launch_signature} {{
  void* model_launcher = stand_in_begin_launch("{name}", blockDim, stream);
  return stand_in_end_launch(
      reinterpret_cast<decltype(&{name})>(model_launcher)(blockDim, stream{values}));
}}
"""
stub.write_text(text)
