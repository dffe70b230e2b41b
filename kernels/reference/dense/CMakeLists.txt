circlet_room(dense DEPENDS circlet_core)
target_link_libraries(circlet_dense PRIVATE Eigen3::Eigen)
circlet_hot_sources(dense_product.cpp)

# Always optimised, so that no helper from the standard library is emitted with wider instructions and then shared.
# Packed panels stay on the stack, which saves a pair of allocations for each.
# GCC 12 warns about its own AVX-512 intrinsics.
set_source_files_properties(panel_product.cpp PROPERTIES
  COMPILE_OPTIONS "-O2;-Wno-uninitialized;$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>"
  COMPILE_DEFINITIONS "EIGEN_STACK_ALLOCATION_LIMIT=1048576;EIGEN_NO_DEBUG")

# One more copy of Eigen, in a namespace of its own.
function(circlet_dense_copy name)
  add_library(circlet_dense_${name} OBJECT panel_product.cpp)
  target_include_directories(circlet_dense_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(circlet_dense_${name} PRIVATE Eigen3::Eigen)
  target_compile_definitions(circlet_dense_${name} PRIVATE Eigen=EigenDense_${name} CIRCLET_MULTIPLY=multiply_${name})
  target_compile_options(circlet_dense_${name} PRIVATE ${ARGN})
  target_sources(circlet_dense PRIVATE $<TARGET_OBJECTS:circlet_dense_${name}>)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  circlet_dense_copy(avx2 -mavx2 -mfma)
  circlet_dense_copy(avx512 -mavx512f -mavx512dq -mfma)
endif()
