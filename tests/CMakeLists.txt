circlet_find_package(GTest libgtest-dev)

circlet_tests(rooms SOURCES rooms_test.cpp)
foreach(room IN ITEMS
    support runtime kernels/reference kernels/fast kernels/plan converter onnx verify bench gate frontends/cpp fuzz)
  add_subdirectory(${room})
endforeach()
