# circlet_room(NAME [DEPENDS ...]): the static library circlet_NAME, from every source below this folder.
function(circlet_room name)
  cmake_parse_arguments(PARSE_ARGV 1 room "" "" DEPENDS)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(circlet_${name} STATIC ${sources})
  target_include_directories(circlet_${name} PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/generated)
  target_link_libraries(circlet_${name} PUBLIC ${room_DEPENDS})
endfunction()

# circlet_hot_sources(FILE...): vectorises the sources that loop over tensor elements.
function(circlet_hot_sources)
  set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
endfunction()

# circlet_tests(NAME [SOURCES ...] [DEPENDS ...]): the GoogleTest program NAME_tests, run from the project's root.
# Without SOURCES it takes every source below this folder.
function(circlet_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 tests "" "" "SOURCES;DEPENDS")
  if(NOT tests_SOURCES)
    file(GLOB_RECURSE tests_SOURCES CONFIGURE_DEPENDS *.cpp)
  endif()
  add_executable(${name}_tests ${tests_SOURCES})
  target_compile_options(${name}_tests PRIVATE -O0)
  target_link_libraries(${name}_tests PRIVATE ${tests_DEPENDS} GTest::gtest_main)
  # In parts, so that a long suite does not keep one core busy alone.
  foreach(part RANGE 3)
    add_test(NAME ${name}_${part} COMMAND ${name}_tests --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${name}_${part} PROPERTIES ENVIRONMENT "GTEST_TOTAL_SHARDS=4;GTEST_SHARD_INDEX=${part}")
  endforeach()
endfunction()
