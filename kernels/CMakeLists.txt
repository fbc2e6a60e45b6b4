# The Ascend C kernels, built by CANN. setup.py supplies ASCEND_CANN_PACKAGE_PATH, ASCENDC_CMAKE and
# SOC_VERSION. This is a project of its own because CANN's CMake turns RPATHs off for everything
# around it, and needs the Makefile generator.
cmake_minimum_required(VERSION 3.21)
project(ascend_ragged_kernels LANGUAGES C CXX)

file(GLOB sources */*.cpp)
set(names)
foreach(source ${sources})
  get_filename_component(name ${source} NAME)
  if(name IN_LIST names)
    message(FATAL_ERROR "Two kernel files are named ${name}, but CANN generates its files by name.")
  endif()
  list(APPEND names ${name})
endforeach()

set(RUN_MODE npu)
# Leaves out CANN's support for <<<>>>, whose link step fails under a folder such as ~/.cache.
set(ASCEND_KERNEL_LAUNCH_ONLY ON)
include(${ASCENDC_CMAKE})
# Makes lib/libascend_ragged_kernels.so and include/ascend_ragged_kernels/aclrtlaunch_<kernel>.h.
ascendc_library(ascend_ragged_kernels SHARED ${sources})

# CANN leaves the runtime's libraries for the user to link, and their names vary with its version.
get_target_property(runtime ascend_ragged_kernels INTERFACE_LINK_LIBRARIES)
target_link_libraries(ascend_ragged_kernels PRIVATE ${runtime})

# Spares each launch an allocation on the device.
target_sources(ascend_ragged_kernels PRIVATE ../csrc/npu/runtime/status_memory.cpp)
target_link_options(ascend_ragged_kernels PRIVATE LINKER:--wrap=AllocAscendMemDevice
                    LINKER:--wrap=FreeAscendMemDevice)
