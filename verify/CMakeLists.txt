circlet_room(verify DEPENDS circlet_exec circlet_schema circlet_circle_reference)
target_link_libraries(circlet_verify PRIVATE xtensor nlohmann_json::nlohmann_json)
circlet_hot_sources(compare/deviation.cpp compare/allowance.cpp compare/jitter.cpp match/fingerprint.cpp
                    segments/draws.cpp quantized/weight_fit.cpp)

# The report's page carries its style and script inside it.
file(READ report/page.css page_style)
file(READ report/page.js page_script)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/page.css report/page.js)
configure_file(report/page_files.h.in ${PROJECT_BINARY_DIR}/generated/verify/report/page_files.h @ONLY)
