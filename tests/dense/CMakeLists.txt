circlet_tests(dense DEPENDS circlet_dense circlet_exec)
