circlet_tests(bench DEPENDS circlet_bench nlohmann_json::nlohmann_json)
