file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
file(GLOB simd_sources CONFIGURE_DEPENDS */simd/*.cpp)
list(REMOVE_ITEM sources ${simd_sources})

add_library(ascend_ragged_cpu SHARED ${sources})
set_up_torch_library(ascend_ragged_cpu)

# No OpenMP runtime is linked. Its symbols resolve at load time to the copy that torch brings,
# whatever that is called; a second copy would start a second pool of threads.
set_source_files_properties(runtime/threads.cpp PROPERTIES COMPILE_OPTIONS -fopenmp)

# Builds the simd/ folders once more, into the namespace `level`, with the remaining arguments as flags.
function(add_simd_level level)
  add_library(simd_${level} OBJECT ${simd_sources})
  target_include_directories(simd_${level} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_features(simd_${level} PRIVATE cxx_std_17)
  target_compile_definitions(simd_${level} PRIVATE SIMD_LEVEL=${level})
  # Contraction could round a loop's body and its tail differently, so fma is always spelt out.
  target_compile_options(simd_${level} PRIVATE -Wall -Wno-psabi -fvisibility=hidden
                                               -ffp-contract=off ${ARGN})
  target_link_libraries(ascend_ragged_cpu PRIVATE simd_${level})
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  add_simd_level(baseline)
  add_simd_level(avx2 -mavx2 -mfma -mf16c)
  add_simd_level(avx512 -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma -mf16c)
  set(SIMD_LEVEL_NAMES "baseline avx2 avx512" PARENT_SCOPE)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  add_simd_level(neon)
  set(SIMD_LEVEL_NAMES "neon" PARENT_SCOPE)
else()
  add_simd_level(baseline)
  set(SIMD_LEVEL_NAMES "baseline" PARENT_SCOPE)
endif()
