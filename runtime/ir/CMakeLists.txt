circlet_room(ir DEPENDS circlet_core circlet_schema)
