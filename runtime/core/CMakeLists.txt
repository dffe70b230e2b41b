circlet_room(core DEPENDS fmt::fmt)
circlet_hot_sources(encoding.cpp tensor_copy.cpp)
