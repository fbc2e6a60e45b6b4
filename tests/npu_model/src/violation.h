// How the model stops a kernel and says why.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace npu_model {

struct Violation {
  std::string message;
};

// Throws a Violation that names the kernel, the core, the current call and its source lines.
[[noreturn, gnu::format(printf, 1, 2)]] void fail(const char* format, ...);

// One "at file:line" line for each kernel frame among these return addresses, inlined ones too.
std::string source_lines(const std::vector<void*>& return_addresses);

inline void check_range(const char* what, int64_t value, int64_t low, int64_t high) {
  if (value < low || value > high)
    fail("out of range: %s is %ld, expected %ld to %ld", what, value, low, high);
}

}  // namespace npu_model
