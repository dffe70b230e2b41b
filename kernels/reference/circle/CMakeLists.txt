circlet_room(circle_reference DEPENDS circlet_exec circlet_dense)
target_link_libraries(circlet_circle_reference PRIVATE xtensor)
circlet_hot_sources(activation.cpp convolution.cpp layout.cpp integer_kernels.cpp integer_operands.cpp
                    normalization.cpp pooling.cpp scales.cpp)
