"""host_stub.py HEADERS STUB SOURCE...: writes launchers that pass on to the host model's."""

import sys
from pathlib import Path

import launchers  # The model's, copied beside this file.

headers, stub, *sources = map(Path, sys.argv[1:])
headers.mkdir(parents=True, exist_ok=True)
text = """#include <cstdint>
#include <cstdlib>
#include <functional>
typedef void* aclrtStream;
extern "C" {
uint32_t AllocAscendMemDevice(void** data, uint64_t bytes);
uint32_t FreeAscendMemDevice(void* data);
uint32_t stand_in_launch(const char* launcher, uint32_t blocks, void* stream,
                         std::function<uint32_t(void*)> call);
}
// On a chip that CANN's table lacks, its launchers do nothing, and report success.
static const bool registered = !std::getenv("STAND_IN_UNKNOWN_CHIP");
"""
for kernel in (kernel for source in sources for kernel in launchers.find_kernels(source)):
    name = f"aclrtlaunch_{kernel.name}"
    (headers / f"{name}.h").write_text(launchers.header(kernel))
    values = "".join(f", {parameter}" for _, parameter in kernel.parameters)
    text += f"""
extern "C" {kernel.launch_signature} {{
  void* overflow_status = nullptr;
  AllocAscendMemDevice(&overflow_status, 8);
  const uint32_t error = !registered ? 0 : stand_in_launch("{name}", blockDim, stream,
      [=](void* model) {{ return decltype(&{name})(model)(blockDim, stream{values}); }});
  FreeAscendMemDevice(overflow_status);
  return error;
}}
"""
stub.write_text(text)
