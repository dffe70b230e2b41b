circlet_room(ir DEPENDS circlet_core)
