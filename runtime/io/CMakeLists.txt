circlet_find_package(ZLIB zlib1g-dev)
circlet_find_package(simdjson libsimdjson-dev)
circlet_find_library(minizip minizip/unzip.h libminizip-dev)
circlet_room(io DEPENDS circlet_ir third_party::minizip ZLIB::ZLIB simdjson::simdjson nlohmann_json::nlohmann_json)
target_link_libraries(circlet_io PRIVATE ${CMAKE_DL_LIBS})

# HDF5 is loaded when a file needs it: by its soname, or else from where the build found it.
find_path(CIRCLET_HDF5_INCLUDE hdf5.h PATH_SUFFIXES hdf5/serial)
find_library(CIRCLET_HDF5_LIBRARY NAMES hdf5_serial hdf5)
if(NOT CIRCLET_HDF5_INCLUDE OR NOT (CIRCLET_HDF5_LIBRARY OR CMAKE_CROSSCOMPILING))
  message(FATAL_ERROR "Circlet needs HDF5. Install it with: apt-get install libhdf5-dev")
endif()
set(hdf5_path libhdf5_serial.so)
if(CIRCLET_HDF5_LIBRARY)
  file(REAL_PATH ${CIRCLET_HDF5_LIBRARY} hdf5_path)
endif()
string(REGEX MATCH "[^/]*\\.so(\\.[0-9]+)?" CIRCLET_HDF5_NAME ${hdf5_path})
set_source_files_properties(arrays/hdf5_file.cpp PROPERTIES
  COMPILE_OPTIONS "-isystem;${CIRCLET_HDF5_INCLUDE}"
  COMPILE_DEFINITIONS "CIRCLET_HDF5_NAME=\"${CIRCLET_HDF5_NAME}\";CIRCLET_HDF5_PATH=\"${hdf5_path}\"")
