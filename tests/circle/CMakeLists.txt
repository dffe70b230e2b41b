circlet_tests(circle DEPENDS circlet_api)
