circlet_tests(runtime DEPENDS circlet_exec)
