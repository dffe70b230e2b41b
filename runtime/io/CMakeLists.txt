circlet_find_library(zip zip.h libzip-dev)
circlet_find_library(deflate libdeflate.h libdeflate-dev)
find_path(CIRCLET_PROTOZERO_INCLUDE protozero/pbf_reader.hpp)
if(NOT CIRCLET_PROTOZERO_INCLUDE)
  message(FATAL_ERROR "Circlet needs protozero. Install it with: apt-get install libprotozero-dev")
endif()
circlet_room(io DEPENDS circlet_ir nlohmann_json::nlohmann_json)
target_include_directories(circlet_io SYSTEM PRIVATE ${CIRCLET_PROTOZERO_INCLUDE})
target_link_libraries(circlet_io PRIVATE third_party::zip third_party::deflate ${CMAKE_DL_LIBS})

# HDF5 is loaded when a file needs it.
find_path(CIRCLET_HDF5_INCLUDE hdf5.h PATH_SUFFIXES hdf5/serial)
find_library(CIRCLET_HDF5_LIBRARY NAMES hdf5_serial hdf5)
if(NOT CIRCLET_HDF5_INCLUDE OR NOT CIRCLET_HDF5_LIBRARY)
  message(FATAL_ERROR "Circlet needs HDF5. Install it with: apt-get install libhdf5-dev")
endif()
file(REAL_PATH ${CIRCLET_HDF5_LIBRARY} hdf5_path)
string(REGEX MATCH ".*\\.so(\\.[0-9]+)?" CIRCLET_HDF5_NAME ${hdf5_path})
if(SKBUILD)
  set(CIRCLET_HDF5_NAME libcirclet_hdf5.so)  # frontends/python makes it
endif()
set_source_files_properties(arrays/hdf5_file.cpp PROPERTIES
  COMPILE_OPTIONS "-isystem;${CIRCLET_HDF5_INCLUDE}"
  COMPILE_DEFINITIONS "CIRCLET_HDF5_NAME=\"${CIRCLET_HDF5_NAME}\"")
