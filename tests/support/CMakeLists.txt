circlet_room(test_support DEPENDS circlet_commands GTest::gtest)
target_compile_options(circlet_test_support PRIVATE -O0)
