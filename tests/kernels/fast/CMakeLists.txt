circlet_tests(fast DEPENDS circlet_fast)

foreach(isa IN ITEMS avx2 avx512)
  if(TARGET circlet_fast_${isa})
    add_test(NAME fast_${isa}_symbols COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DISA=${isa}
      "-DOBJECTS=$<TARGET_OBJECTS:circlet_fast_${isa}>" -P ${CMAKE_CURRENT_SOURCE_DIR}/no_shared_symbols.cmake)
  endif()
endforeach()
