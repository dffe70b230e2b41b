# Run while a wheel is put together. Copies the shared libraries that the module and the command need into circlet/lib,
# and points everything there. It leaves out only those that every Linux with Python has.
set(package $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/circlet)

# HDF5 is loaded on demand, by its soname, so nothing lists it as a dependency.
file(REAL_PATH ${hdf5} hdf5)
file(GET_RUNTIME_DEPENDENCIES
  LIBRARIES ${built} ${hdf5}
  RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\\+\\+|z)\\.so")

file(MAKE_DIRECTORY ${package}/lib)
foreach(library IN LISTS libraries hdf5)
  string(REGEX MATCH "[^/]*$" name ${library})
  if(library STREQUAL hdf5)
    string(REGEX MATCH ".*\\.so(\\.[0-9]+)?" name ${name})
  endif()
  file(REAL_PATH ${library} content)
  file(COPY_FILE ${content} ${package}/lib/${name})
  execute_process(COMMAND ${patchelf} --set-rpath $ORIGIN ${package}/lib/${name} COMMAND_ERROR_IS_FATAL ANY)

  # Their licences ask that the notices travel with them.
  execute_process(COMMAND dpkg-query --search "*/${name}" OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" owner "${owner}")
  if(EXISTS /usr/share/doc/${owner}/copyright)
    file(COPY_FILE /usr/share/doc/${owner}/copyright ${package}/lib/${name}.copyright)
  endif()
endforeach()

# RPATH, since RUNPATH would hide Python's own folder. Under conda, the system's older libstdc++ would then be loaded
# first, and PyTorch could not be imported afterwards.
execute_process(COMMAND ${patchelf} --force-rpath --set-rpath $ORIGIN/lib ${package}/${module_name}
  COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${patchelf} --set-rpath $ORIGIN/../lib ${package}/bin/circlet COMMAND_ERROR_IS_FATAL ANY)
