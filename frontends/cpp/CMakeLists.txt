# The shared library behind include/circlet. Its users need none of the libraries that it is built on.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(circlet_library SHARED ${sources})
add_library(Circlet::Circlet ALIAS circlet_library)
target_link_libraries(circlet_library PRIVATE circlet_gate)
target_link_options(circlet_library PRIVATE LINKER:--exclude-libs,ALL)
target_compile_features(circlet_library INTERFACE cxx_std_17)
target_include_directories(circlet_library PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
set_target_properties(circlet_library PROPERTIES
  OUTPUT_NAME circlet EXPORT_NAME Circlet
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
