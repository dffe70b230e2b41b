circlet_find_library(pthreadpool pthreadpool.h libpthreadpool-dev)
circlet_room(exec DEPENDS circlet_ir third_party::pthreadpool Threads::Threads)
