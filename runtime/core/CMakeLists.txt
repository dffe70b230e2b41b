circlet_find_package(utf8cpp libutfcpp-dev)
circlet_room(core DEPENDS fmt::fmt)
target_link_libraries(circlet_core PRIVATE utf8cpp)
circlet_hot_sources(dtype.cpp encoding.cpp tensor_copy.cpp)
