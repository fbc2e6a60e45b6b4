# set_up_torch_library(), from TORCH_ROOT, TORCH_VERSION and TORCH_CXX11_ABI.
if(NOT TORCH_ROOT)
  message(FATAL_ERROR "TORCH_ROOT is not set. Build with `pip install .` or `make build`.")
endif()

get_filename_component(REPOSITORY ${CMAKE_CURRENT_LIST_DIR} DIRECTORY)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

# find_package(Torch) would demand a CUDA toolkit from anyone whose torch is a CUDA build.
add_library(torch_api INTERFACE)
target_include_directories(torch_api INTERFACE ${REPOSITORY})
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

# A library that calls torch. Further arguments join its RPATH.
function(set_up_torch_library target)
  target_link_libraries(${target} PRIVATE torch_api)
  # Torch's headers take most of the time, so the sources are compiled as one.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  set(rpath "$ORIGIN" "$ORIGIN/../torch/lib" ${ARGN})
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "${rpath}")
  install(TARGETS ${target} LIBRARY DESTINATION . COMPONENT package)
endfunction()
