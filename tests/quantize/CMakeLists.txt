circlet_tests(quantize DEPENDS circlet_api)
