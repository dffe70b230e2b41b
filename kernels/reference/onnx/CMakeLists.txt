circlet_room(onnx_reference DEPENDS circlet_exec circlet_dense)
circlet_hot_sources(arrays.cpp convolution.cpp)
