# Fails if an object compiled for one instruction set defines a mergeable symbol outside its own namespace. The linker
# could hand that copy to code which runs on a processor without those instructions.
execute_process(COMMAND ${NM} --demangle --defined-only ${OBJECTS} OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " W [^\n]*" merged "${symbols}")
list(FILTER merged EXCLUDE REGEX "circlet::fast::${ISA}::|__clang_call_terminate|[at]san\\.")
if(merged OR NOT symbols MATCHES "circlet::fast::${ISA}::install")
  message(FATAL_ERROR "The ${ISA} loops share these functions with other code: ${merged}")
endif()
