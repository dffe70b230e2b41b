circlet_room(api DEPENDS circlet_io circlet_plan circlet_aten_reference circlet_circle_reference circlet_converter circlet_verify)
target_link_libraries(circlet_api PRIVATE nlohmann_json::nlohmann_json)
set_property(SOURCE version.cpp APPEND PROPERTY COMPILE_DEFINITIONS CIRCLET_VERSION="${PROJECT_VERSION}")

circlet_find_library(tomlplusplus toml++/toml.h libtomlplusplus-dev)
circlet_find_library(xxhash xxhash.h libxxhash-dev)
target_link_libraries(circlet_api PRIVATE third_party::tomlplusplus third_party::xxhash)
set_property(SOURCE gate/suite.cpp APPEND PROPERTY COMPILE_DEFINITIONS TOML_HEADER_ONLY=0 TOML_SHARED_LIB=1)
