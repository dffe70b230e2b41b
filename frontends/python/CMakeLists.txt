find_package(Python 3.10 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  message(FATAL_ERROR "Circlet's module needs Python 3.10 or later. Install it with: apt-get install python3-dev")
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT nanobind_folder)
  message(FATAL_ERROR "Circlet's module needs nanobind. Install it with: ${Python_EXECUTABLE} -m pip install nanobind")
endif()
unset(nanobind_DIR CACHE)  # pip builds each time in a new environment
find_package(nanobind CONFIG REQUIRED PATHS ${nanobind_folder} NO_DEFAULT_PATH)

file(GLOB sources CONFIGURE_DEPENDS binding/*.cpp)
nanobind_add_module(circlet_python NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN circlet ${sources})
target_link_libraries(circlet_python PRIVATE circlet_gate)
add_dependencies(circlet_python circlet)

# The package as it is installed, made of links, so that this build folder can stand on PYTHONPATH.
set(package ${CMAKE_CURRENT_BINARY_DIR}/circlet)
set_target_properties(circlet_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package}/bin)
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/circlet ${package}/bin/circlet SYMBOLIC)
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/circlet circlet/*.py*)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/circlet/${module} ${package}/${module} SYMBOLIC)
endforeach()

if(SKBUILD)
  # auditwheel carries only what something links, and HDF5 is loaded on demand. So a wheel loads it through this.
  file(CONFIGURE OUTPUT nothing.c CONTENT "")
  add_library(circlet_hdf5 MODULE nothing.c)
  target_link_libraries(circlet_hdf5 PRIVATE -Wl,--no-as-needed ${CIRCLET_HDF5_LIBRARY})
  add_dependencies(circlet_python circlet_hdf5)
  # RPATH, since RUNPATH would hide Python's own folder. Under conda, the system's older libstdc++ would then be loaded
  # first, and PyTorch could not be imported afterwards.
  target_link_options(circlet_python PRIVATE LINKER:--disable-new-dtags)
  set_target_properties(circlet_python PROPERTIES INSTALL_RPATH $ORIGIN/bin)
  set_target_properties(circlet PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS circlet_python DESTINATION circlet)
  install(TARGETS circlet circlet_hdf5 DESTINATION circlet/bin)
endif()
