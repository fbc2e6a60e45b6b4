# Driven by setup.py, which supplies TORCH_ROOT, TORCH_VERSION and TORCH_CXX11_ABI.
cmake_minimum_required(VERSION 3.21)
project(ascend_ragged LANGUAGES CXX)

if(NOT TORCH_ROOT)
  message(FATAL_ERROR "TORCH_ROOT is not set. Build with `pip install .` or `make build`.")
endif()

set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

# find_package(Torch) would demand a CUDA toolkit from anyone whose torch is a CUDA build.
add_library(torch_api INTERFACE)
target_include_directories(torch_api INTERFACE ${PROJECT_SOURCE_DIR})
target_include_directories(torch_api SYSTEM INTERFACE ${TORCH_ROOT}/include)
target_compile_definitions(torch_api INTERFACE _GLIBCXX_USE_CXX11_ABI=${TORCH_CXX11_ABI})
target_compile_options(torch_api INTERFACE -Wall -fvisibility=hidden -fvisibility-inlines-hidden)
target_link_directories(torch_api INTERFACE ${TORCH_ROOT}/lib)
target_link_libraries(torch_api INTERFACE torch_cpu c10)
if(TORCH_VERSION VERSION_LESS 2.12)
  target_compile_features(torch_api INTERFACE cxx_std_17)
else()
  target_compile_features(torch_api INTERFACE cxx_std_20)
endif()

function(install_in_package target)
  if(APPLE)
    set_target_properties(${target} PROPERTIES INSTALL_RPATH "@loader_path/../torch/lib")
  else()
    set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/../torch/lib")
  endif()
  install(TARGETS ${target} LIBRARY DESTINATION . COMPONENT package)
endfunction()

file(GLOB guard_sources CONFIGURE_DEPENDS csrc/ops/*.cpp)
add_library(guards OBJECT ${guard_sources})
target_link_libraries(guards PUBLIC torch_api)

add_subdirectory(csrc/cpu)

# Free of torch, so that it can always be imported and say which torch the rest needs.
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
pybind11_add_module(_C NO_EXTRAS csrc/module.cpp)
target_compile_definitions(
  _C PRIVATE BUILT_FOR_TORCH="${TORCH_VERSION}" BUILT_SIMD_LEVELS="${SIMD_LEVEL_NAMES}"
             BUILT_FOR_CHIP="${SOC_VERSION}" BUILT_WITH_CANN="${CANN_VERSION}")
install(TARGETS _C LIBRARY DESTINATION . COMPONENT package)
