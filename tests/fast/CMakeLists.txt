circlet_tests(fast DEPENDS circlet_fast)
