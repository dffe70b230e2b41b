circlet_tests(arrays DEPENDS circlet_io)
