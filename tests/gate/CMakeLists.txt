circlet_tests(gate DEPENDS circlet_gate)
