circlet_tests(bench DEPENDS circlet_api nlohmann_json::nlohmann_json)
