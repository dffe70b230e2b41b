cmake_minimum_required(VERSION 3.25)
project(Circlet VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Reference interpreter and verification harness for Circle models")

option(CIRCLET_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(CIRCLET_BENCHMARKS "Build the kernel benchmarks" OFF)
option(CIRCLET_FUZZ "Build the libFuzzer programs, which needs clang" OFF)
option(CIRCLET_PYTHON "Build the Python module" OFF)

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Rooms.cmake)

# Each room may use only those before it; tests/rooms_test.cpp holds the includes to that.
foreach(room IN ITEMS
    schema runtime/core runtime/ir runtime/io runtime/exec
    kernels/reference/dense kernels/reference/aten kernels/reference/circle kernels/reference/onnx
    kernels/fast kernels/plan
    converter verify commands bench/timing gate frontends/cli frontends/cpp)
  add_subdirectory(${room})
endforeach()

if(CIRCLET_PYTHON)
  add_subdirectory(frontends/python python)
endif()
if(NOT SKBUILD)  # a wheel has its own layout
  include(cmake/Install.cmake)
endif()
if(CIRCLET_BENCHMARKS)
  add_subdirectory(bench/kernels)
endif()
if(CIRCLET_TESTS OR CIRCLET_FUZZ)
  enable_testing()
  add_subdirectory(tests)
endif()
