circlet_tests(verify DEPENDS circlet_api)
