circlet_room(plan DEPENDS circlet_exec circlet_fast)
circlet_hot_sources(launch_integers.cpp)
