circlet_room(aten_reference DEPENDS circlet_exec circlet_dense)
circlet_hot_sources(convolution.cpp activations.cpp normalization.cpp)
