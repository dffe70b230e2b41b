circlet_tests(findings DEPENDS fuzz_targets)
