// Stands in for CANN's built-in operators. It has "ZerosLike", and "Identity", with which torch_npu
// moves a matrix into and out of the private format NZ; the others fail.
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>

#include "model/host.h"

namespace {

constexpr int kFloat32 = 0, kNz = 29, kUnsupported = 200000;

struct Description {
  int type;
  std::vector<int64_t> sizes;
  int format;

  // NZ stores panels of 16 columns one after another, each padded to a multiple of 16 rows.
  int64_t offset(int64_t row, int64_t column) const {
    if (format != kNz) return row * sizes[1] + column;
    return (column / 16 * ((sizes[0] + 15) / 16 * 16) + row) * 16 + column % 16;
  }
};

struct Buffer {
  float* data;
  size_t bytes;
};

}  // namespace

extern "C" {

void* aclCreateTensorDesc(int type, int rank, const int64_t* sizes, int format) {
  return new Description{type, {sizes, sizes + rank}, format};
}

int aclSetTensorFormat(void* description, int format) {
  static_cast<Description*>(description)->format = format;
  return 0;
}

void* aclCreateDataBuffer(float* data, size_t bytes) { return new Buffer{data, bytes}; }

int aclopCompileAndExecute(const char* name, int, void** input_descriptions, void** inputs, int,
                           void** output_descriptions, void** outputs) {
  const auto* output = static_cast<Buffer*>(outputs[0]);
  if (std::strcmp(name, "ZerosLike") == 0) {
    std::memset(output->data, 0, output->bytes);
    npu_model_mark_written(output->data, output->bytes);
    return 0;
  }
  const auto* from = std::strcmp(name, "Identity") == 0
                         ? static_cast<Description*>(input_descriptions[0])
                         : nullptr;
  if (!from || from->type != kFloat32 || from->sizes.size() != 2) {
    std::fprintf(stderr, "the stand-in for CANN cannot run this %s\n", name);
    return kUnsupported;
  }
  const auto* to = static_cast<Description*>(output_descriptions[0]);
  const auto* input = static_cast<Buffer*>(inputs[0]);
  for (int64_t row = 0; row < from->sizes[0]; ++row) {
    for (int64_t column = 0; column < from->sizes[1]; ++column) {
      output->data[to->offset(row, column)] = input->data[from->offset(row, column)];
    }
  }
  npu_model_mark_written(output->data, output->bytes);
  return 0;
}
}
