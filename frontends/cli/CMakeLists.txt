circlet_find_package(CLI11 libcli11-dev)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(circlet ${sources})
target_link_libraries(circlet PRIVATE circlet_gate CLI11::CLI11)
