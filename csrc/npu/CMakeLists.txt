# The torch_npu binding. setup.py builds it last, supplying TORCH_NPU_ROOT, CANN_ROOT, and the
# kernels' build folder as KERNELS_BUILD.
cmake_minimum_required(VERSION 3.21)
project(ascend_ragged_npu LANGUAGES CXX)

include(../../cmake/torch_api.cmake)

# CANN writes the launchers' headers anew in every build. These copies change only with their text.
set(generated ${KERNELS_BUILD}/include/ascend_ragged_kernels)
file(GLOB launchers RELATIVE ${generated} ${generated}/aclrtlaunch_*.h)
foreach(header ${launchers})
  configure_file(${generated}/${header} launchers/${header} COPYONLY)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
list(FILTER sources EXCLUDE REGEX status_memory) # It belongs to the kernels' library.
add_library(ascend_ragged_npu SHARED ${sources})
target_include_directories(ascend_ragged_npu PRIVATE ${PROJECT_BINARY_DIR}/launchers)
target_include_directories(ascend_ragged_npu SYSTEM PRIVATE ${TORCH_NPU_ROOT}/include
                                                            ${CANN_ROOT}/include)
target_link_directories(ascend_ragged_npu PRIVATE ${KERNELS_BUILD}/lib ${TORCH_NPU_ROOT}/lib
                                                  ${CANN_ROOT}/lib64)
target_link_libraries(ascend_ragged_npu PRIVATE ascend_ragged_kernels torch_npu ascendcl)

# CANN's own libraries are found as torch_npu finds them, through the environment of set_env.sh.
set_up_torch_library(ascend_ragged_npu "$ORIGIN/../torch_npu/lib")
install(PROGRAMS ${KERNELS_BUILD}/lib/libascend_ragged_kernels.so DESTINATION . COMPONENT package)
