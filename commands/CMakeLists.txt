circlet_room(commands DEPENDS
  circlet_io circlet_plan circlet_aten_reference circlet_circle_reference circlet_onnx_reference
  circlet_converter circlet_verify)
target_link_libraries(circlet_commands PRIVATE nlohmann_json::nlohmann_json)
set_property(SOURCE version.cpp APPEND PROPERTY COMPILE_DEFINITIONS CIRCLET_VERSION="${PROJECT_VERSION}")
