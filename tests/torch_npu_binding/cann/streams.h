// How the parts of the stand-in runtime hand work to a stream.
#pragma once

#include <functional>

constexpr int kDevices = 2;
constexpr int kInvalidParameter = 100000, kNoContext = 107002, kNotDuringCapture = 107030;

extern "C" int aclrtGetDevice(int* device);

// Does the work now, or records it if the stream is being captured.
int submit(void* stream, std::function<int()> work);

// Spoils a capture under way, as a blocking copy does unless its thread is in the relaxed mode.
bool breaks_a_capture();
