circlet_hot_sources(expression/weights.cpp)
circlet_room(converter DEPENDS circlet_ir circlet_schema circlet_circle_reference)
circlet_hot_sources(quantize/encode.cpp)
# GGML's bytes come from products that are rounded before they are added to.
set_property(SOURCE quantize/encode.cpp APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=off)
