circlet_tests(graph_editor DEPENDS circlet_ir)
