circlet_tests(verify DEPENDS circlet_test_support)
target_sources(verify_tests PRIVATE ../converter/sketch.cpp)
