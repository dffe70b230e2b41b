cmake_minimum_required(VERSION 3.16)
project(CustomKernel CXX)

find_package(Circlet 0.1 REQUIRED)
add_executable(custom_kernel softmax.cpp)
target_link_libraries(custom_kernel PRIVATE Circlet::Circlet)
