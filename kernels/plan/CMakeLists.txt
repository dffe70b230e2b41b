circlet_room(plan DEPENDS circlet_exec circlet_fast)
