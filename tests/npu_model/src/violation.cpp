#include "violation.h"

#include <dlfcn.h>
#include <execinfo.h>

#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "core.h"

namespace npu_model {
namespace {

void* library_of(void* address) {
  Dl_info info{};
  return dladdr(address, &info) ? info.dli_fbase : nullptr;
}

std::string shell_quoted(const std::string& text) {
  std::string quoted = "'";
  for (char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

// The frames from the model's caller outwards, while they stay in the kernel's library.
std::vector<void*> kernel_frames() {
  void* frames[64];
  void** end = frames + backtrace(frames, 64);
  std::vector<void*> chain;
  for (void** frame = std::find(frames, end, core.site);
       frame != end && library_of(*frame) == library_of(core.site); ++frame) {
    chain.push_back(*frame);
  }
  return chain;
}

}  // namespace

std::string source_lines(const std::vector<void*>& return_addresses) {
  Dl_info info{};
  if (return_addresses.empty() || !dladdr(return_addresses[0], &info)) return "";
  std::string offsets;
  char text[4096];
  for (void* address : return_addresses) {
    snprintf(text, sizeof text, " %#tx",
             static_cast<char*>(address) - static_cast<char*>(info.dli_fbase) - 1);
    offsets += text;
  }
  std::string lines;
  const std::string command = "addr2line -i -e " + shell_quoted(info.dli_fname) + offsets;
  if (FILE* output = popen((command + " 2>/dev/null").c_str(), "r")) {
    while (fgets(text, sizeof text, output)) {
      const std::string line(text, strcspn(text, "\n"));
      const auto has = [&](const char* part) { return line.find(part) != std::string::npos; };
      if (has("??") || has("/npu_model/include/") || has(".launch.cpp")) continue;
      lines += "\n    at " + line.substr(0, line.find(" (discriminator"));
    }
    pclose(output);
  }
  return lines.empty() ? "\n    at " + std::string(info.dli_fname) + " offsets" + offsets : lines;
}

void fail(const char* format, ...) {
  char reason[4096];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(reason, sizeof reason, format, arguments);
  va_end(arguments);
  // The first line of the reason is about the current call; any others are about an earlier one.
  const size_t first_line = strcspn(reason, "\n");
  throw Violation{"kernel " + std::string(launch.kernel) + ", core " + std::to_string(core.index) +
                  ", " + core.call + ": " + std::string(reason, first_line) +
                  source_lines(kernel_frames()) + (reason + first_line)};
}

}  // namespace npu_model
