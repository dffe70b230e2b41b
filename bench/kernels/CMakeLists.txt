circlet_find_package(benchmark libbenchmark-dev)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(kernel_benchmarks ${sources})
circlet_hot_sources(${sources})
target_link_libraries(kernel_benchmarks PRIVATE
  circlet_plan circlet_circle_reference Eigen3::Eigen benchmark::benchmark_main)
