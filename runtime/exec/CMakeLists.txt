circlet_room(exec DEPENDS circlet_ir Threads::Threads)
