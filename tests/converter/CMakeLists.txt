circlet_tests(converter DEPENDS circlet_converter circlet_aten_reference circlet_io)
target_sources(converter_tests PRIVATE ../aten/support.cpp)
