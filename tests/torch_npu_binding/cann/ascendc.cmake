# Stands in for CANN's ascendc.cmake. The kernels are the host model's, but the outputs lie where
# CANN puts them, and the habits of CANN that could break our build are kept.
if(NOT SOC_VERSION OR NOT CMAKE_BUILD_TYPE OR NOT EXISTS "${ASCEND_CANN_PACKAGE_PATH}")
  message(FATAL_ERROR "SOC_VERSION, CMAKE_BUILD_TYPE and ASCEND_CANN_PACKAGE_PATH must be set")
endif()
if(SOC_VERSION MATCHES "^ascend910_9363$|^ascend950.._.....$")
  message(FATAL_ERROR "CANN's list of chips lacks ${SOC_VERSION}")
endif()
if(NOT CMAKE_GENERATOR STREQUAL "Unix Makefiles")
  message(FATAL_ERROR "CANN needs the Makefile generator")
endif()
set(CMAKE_SKIP_RPATH TRUE)

function(ascendc_library name type)
  set(headers ${CMAKE_BINARY_DIR}/include/${name})
  set(stub ${CMAKE_BINARY_DIR}/host_stub.cpp)
  add_custom_command(
    OUTPUT ${stub}
    COMMAND ${ASCEND_PYTHON_EXECUTABLE} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/host_stub.py
            ${headers} ${stub} ${ARGN})
  add_library(${name} ${type} ${stub})
  target_compile_options(${name} PRIVATE -std=c++17)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)
  target_link_directories(${name} PUBLIC ${ASCEND_CANN_PACKAGE_PATH}/lib64)
  # The library needs these, yet only its users are linked to them.
  target_link_libraries(${name} INTERFACE $<BUILD_INTERFACE:ascendcl> dl)
  # CANN links a second time, and its search for objects skips folders whose names start with a dot.
  if(NOT ASCEND_KERNEL_LAUNCH_ONLY AND CMAKE_BINARY_DIR MATCHES "/\\.")
    message(FATAL_ERROR "TooFewObj")
  endif()
  install(TARGETS ${name} LIBRARY DESTINATION lib)
  install(DIRECTORY ${CMAKE_BINARY_DIR}/include/ DESTINATION include)
endfunction()
