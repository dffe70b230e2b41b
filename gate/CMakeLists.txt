circlet_find_library(tomlplusplus toml++/toml.h libtomlplusplus-dev)
circlet_find_library(xxhash xxhash.h libxxhash-dev)

circlet_room(gate DEPENDS circlet_bench)
target_link_libraries(circlet_gate PRIVATE nlohmann_json::nlohmann_json third_party::tomlplusplus third_party::xxhash)
set_property(SOURCE suite.cpp APPEND PROPERTY COMPILE_DEFINITIONS TOML_HEADER_ONLY=0 TOML_SHARED_LIB=1)
