# `cmake --install` and `cpack`: the command, the library with its headers, and the manual.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Circlet)
install(TARGETS circlet)
install(TARGETS circlet_library EXPORT Circlet INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT Circlet FILE CircletConfig.cmake NAMESPACE Circlet:: DESTINATION ${config_folder})
write_basic_package_version_file(CircletConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/CircletConfigVersion.cmake DESTINATION ${config_folder})
install(DIRECTORY include/circlet TYPE INCLUDE)
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/circlet)
install(FILES CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/circlet)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME circlet)
set(CPACK_PACKAGE_CONTACT "The Circlet project")
set(CPACK_PACKAGE_DESCRIPTION "Converts PyTorch exports to Circle, runs both, and says whether they compute the same.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

# HDF5 is loaded on demand, so dpkg-shlibdeps cannot see it.
file(REAL_PATH ${CIRCLET_HDF5_LIBRARY} hdf5_file)
execute_process(COMMAND dpkg-query --search ${hdf5_file} OUTPUT_VARIABLE hdf5_owner ERROR_QUIET)
string(REGEX MATCH "^[^:]+" CPACK_DEBIAN_PACKAGE_RECOMMENDS "${hdf5_owner}")
include(CPack)
