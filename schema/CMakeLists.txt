find_program(CIRCLET_FLATC flatc)
find_path(CIRCLET_FLATBUFFERS_INCLUDE flatbuffers/flatbuffers.h)
if(NOT CIRCLET_FLATC OR NOT CIRCLET_FLATBUFFERS_INCLUDE)
  message(FATAL_ERROR "Circlet needs flatbuffers. Install it with: apt-get install flatbuffers-compiler libflatbuffers-dev")
endif()

set(folder ${PROJECT_BINARY_DIR}/generated/schema)
set(generated
  ${folder}/annotations_generated.h ${folder}/circle_generated.h ${folder}/circle_bfbs_generated.h
  ${folder}/operators_generated.h)
add_custom_command(OUTPUT ${generated}
  COMMAND ${CIRCLET_FLATC} --cpp --scoped-enums --no-warnings -o ${folder} annotations.fbs operators.fbs
  COMMAND ${CIRCLET_FLATC} --cpp --scoped-enums --no-warnings --bfbs-gen-embed -o ${folder} circle.fbs
  DEPENDS annotations.fbs circle.fbs operators.fbs
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMENT "Compiling the Circle schema")

circlet_room(schema DEPENDS fmt::fmt)
target_sources(circlet_schema PRIVATE ${generated})
target_include_directories(circlet_schema SYSTEM PUBLIC ${CIRCLET_FLATBUFFERS_INCLUDE})
