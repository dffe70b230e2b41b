circlet_room(aten_reference DEPENDS circlet_exec circlet_dense)
target_link_libraries(circlet_aten_reference PRIVATE Eigen3::Eigen)
circlet_hot_sources(convolution.cpp activations.cpp normalization.cpp)
