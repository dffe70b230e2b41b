# Finds third-party libraries. A missing one is reported with the Debian package that has it.

macro(circlet_find_package name debian_package)
  find_package(${name} ${ARGN} QUIET GLOBAL)
  if(NOT ${name}_FOUND)
    message(FATAL_ERROR "Circlet needs ${name}. Install it with: apt-get install ${debian_package}")
  endif()
endmacro()

# For libraries that ship no usable CMake package: makes the target third_party::<name>.
function(circlet_find_library name header debian_package)
  find_path(CIRCLET_${name}_INCLUDE ${header})
  find_library(CIRCLET_${name}_LIBRARY ${name})
  if(NOT CIRCLET_${name}_INCLUDE OR NOT CIRCLET_${name}_LIBRARY)
    message(FATAL_ERROR "Circlet needs ${name}. Install it with: apt-get install ${debian_package}")
  endif()
  add_library(third_party::${name} UNKNOWN IMPORTED GLOBAL)
  set_target_properties(third_party::${name} PROPERTIES
    IMPORTED_LOCATION ${CIRCLET_${name}_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${CIRCLET_${name}_INCLUDE})
endfunction()

circlet_find_package(fmt libfmt-dev)
circlet_find_package(Eigen3 libeigen3-dev NO_MODULE)
circlet_find_package(xtensor libxtensor-dev)
circlet_find_package(nlohmann_json nlohmann-json3-dev)
circlet_find_package(Threads libc6-dev)
