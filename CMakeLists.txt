# The CPU library and _C, driven by setup.py. kernels/ and csrc/npu/ are projects of their own.
cmake_minimum_required(VERSION 3.21)
project(ascend_ragged LANGUAGES CXX)

include(cmake/torch_api.cmake)

add_subdirectory(csrc/cpu)

# Free of torch, so that it can always be imported and say which torch the rest needs.
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
pybind11_add_module(_C NO_EXTRAS csrc/module.cpp)
target_compile_definitions(
  _C PRIVATE BUILT_FOR_TORCH="${TORCH_VERSION}" BUILT_SIMD_LEVELS="${SIMD_LEVEL_NAMES}"
             BUILT_FOR_CHIP="${SOC_VERSION}" BUILT_WITH_CANN="${CANN_VERSION}")
install(TARGETS _C LIBRARY DESTINATION . COMPONENT package)
