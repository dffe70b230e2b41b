circlet_room(core DEPENDS fmt::fmt)
circlet_hot_sources(tensor_copy.cpp)
