circlet_find_package(ZLIB zlib1g-dev)
circlet_find_package(simdjson libsimdjson-dev)
circlet_find_library(minizip minizip/unzip.h libminizip-dev)
circlet_room(io DEPENDS circlet_ir third_party::minizip ZLIB::ZLIB simdjson::simdjson nlohmann_json::nlohmann_json)
