circlet_room(fast DEPENDS Eigen3::Eigen)

# The room holds the portable copy of loops/. Each instruction set compiles the same sources again, in its own namespace.
file(GLOB loop_sources CONFIGURE_DEPENDS loops/*.cpp)
file(GLOB driver_sources CONFIGURE_DEPENDS *.cpp)
set_property(SOURCE ${loop_sources} ${driver_sources} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
set_property(SOURCE ${loop_sources} APPEND PROPERTY COMPILE_DEFINITIONS $<$<CONFIG:Sanitize>:CIRCLET_SANITIZED>)
circlet_hot_sources(masks.cpp integer_elementwise.cpp integer_convolution.cpp integer_depthwise.cpp integer_winograd.cpp)

function(circlet_instruction_set name)
  string(TOUPPER ${name} upper)
  add_library(circlet_fast_${name} OBJECT ${loop_sources})
  target_include_directories(circlet_fast_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(circlet_fast_${name} PRIVATE CIRCLET_LOOPS_${upper})
  target_compile_options(circlet_fast_${name} PRIVATE ${ARGN})
  target_sources(circlet_fast PRIVATE $<TARGET_OBJECTS:circlet_fast_${name}>)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  circlet_instruction_set(avx2 -mavx2 -mfma -mf16c)
  circlet_instruction_set(avx512 -mavx2 -mfma -mf16c -mavx512f -mavx512dq -mavx512bw -mavx512vl -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  circlet_instruction_set(neon)
endif()
