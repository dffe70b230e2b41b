# The tuned kernels and their tests alone, for tools/test-arm.sh. They need no library built for the target.
cmake_minimum_required(VERSION 3.25)
project(CircletKernels LANGUAGES CXX)
cmake_path(SET PROJECT_SOURCE_DIR NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../../../..)

include(${PROJECT_SOURCE_DIR}/cmake/Toolchain.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/Rooms.cmake)
find_package(Eigen3 REQUIRED NO_MODULE)
add_subdirectory(${PROJECT_SOURCE_DIR}/kernels/fast fast)

set(GOOGLETEST_SOURCE /usr/src/googletest/googletest CACHE PATH "GoogleTest's sources")
file(GLOB tests CONFIGURE_DEPENDS ../*.cpp)
add_executable(fast_tests ${tests} ${GOOGLETEST_SOURCE}/src/gtest-all.cc ${GOOGLETEST_SOURCE}/src/gtest_main.cc)
target_include_directories(fast_tests SYSTEM PRIVATE ${GOOGLETEST_SOURCE} ${GOOGLETEST_SOURCE}/include)
target_compile_options(fast_tests PRIVATE -O0)
target_link_libraries(fast_tests PRIVATE circlet_fast)
