# What `cmake --install`, the tarball and the wheel hold. All of it may be moved as a whole.
include(CMakePackageConfigHelpers)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME Runtime)
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/ortolan")

set_target_properties(ortolan PROPERTIES INSTALL_RPATH "$ORIGIN/ortolan")
install(TARGETS ortolan ortolan_static EXPORT ortolan
        LIBRARY COMPONENT Runtime NAMELINK_COMPONENT Development
        ARCHIVE COMPONENT Development
        INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/ortolan TYPE INCLUDE COMPONENT Development)
install(EXPORT ortolan NAMESPACE ortolan:: FILE targets.cmake DESTINATION "${package_folder}" COMPONENT Development)
install(FILES LICENSE NOTICE.md TYPE DOC COMPONENT Development)

if(TARGET pcre2-8-static)
  set(pcre2_file libpcre2-8.a)
  install(FILES $<TARGET_FILE:pcre2-8-static> DESTINATION "${ORTOLAN_PRIVATE_FOLDER}" COMPONENT Development)
else()
  set(pcre2_file libpcre2-8.so.0)
endif()
configure_package_config_file(cmake/ortolan-config.cmake.in ortolan-config.cmake
                              INSTALL_DESTINATION "${package_folder}" PATH_VARS ORTOLAN_PRIVATE_FOLDER)
write_basic_package_version_file(ortolan-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES "${PROJECT_BINARY_DIR}/ortolan-config.cmake" "${PROJECT_BINARY_DIR}/ortolan-config-version.cmake"
        DESTINATION "${package_folder}" COMPONENT Development)

file(RELATIVE_PATH lib_to_include "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/ortolan.pc.in ortolan.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/ortolan.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig" COMPONENT Development)

set(programs "")
if(ORTOLAN_COMMAND)
  set_target_properties(ortolan_command PROPERTIES
    INSTALL_RPATH "$ORIGIN/${ORTOLAN_BIN_TO_LIB};$ORIGIN/${ORTOLAN_BIN_TO_LIB}/ortolan")
  install(TARGETS ortolan_command)
  set(programs $<TARGET_FILE:ortolan_command>)
endif()

if(ORTOLAN_DROP_IN)
  set_target_properties(ortolan_onnxruntime PROPERTIES INSTALL_RPATH "$ORIGIN/..")
  install(TARGETS ortolan_onnxruntime ortolan_preload DESTINATION "${ORTOLAN_DROP_IN_FOLDER}")
  install(DIRECTORY python/ortolan/stand_in/ DESTINATION "${ORTOLAN_DROP_IN_FOLDER}/python" PATTERN __pycache__ EXCLUDE)
  foreach(alias IN LISTS ORTOLAN_DROP_IN_ALIASES)
    if(SKBUILD)
      # A wheel cannot hold links. This small library passes each call on to the engine beside it.
      install(FILES $<TARGET_FILE:ortolan_preload> DESTINATION "${ORTOLAN_DROP_IN_FOLDER}" RENAME ${alias})
    else()
      install(FILES "${PROJECT_BINARY_DIR}/drop-in/${alias}" DESTINATION "${ORTOLAN_DROP_IN_FOLDER}")
    endif()
  endforeach()
endif()

if(TARGET ortolan_cuda)
  set_target_properties(ortolan_cuda PROPERTIES INSTALL_RPATH "$ORIGIN")
  install(TARGETS ortolan_cuda DESTINATION "${ORTOLAN_PRIVATE_FOLDER}")
endif()

if(SKBUILD)
  set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/lib/ortolan")
  install(TARGETS _core DESTINATION ortolan)
  if(ORTOLAN_COMMAND)
    install(PROGRAMS python/launcher.py DESTINATION "${SKBUILD_SCRIPTS_DIR}" RENAME ortolan)
  endif()
endif()

if(ORTOLAN_BUNDLE)
  install(CODE "
    set(programs \"${programs}\")
    set(library \"$<TARGET_FILE:ortolan>\")
    set(folder \"${ORTOLAN_PRIVATE_FOLDER}\")")
  install(SCRIPT cmake/Bundle.cmake)
endif()

string(TOLOWER "ortolan-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}" CPACK_PACKAGE_FILE_NAME)
set(CPACK_GENERATOR TGZ)
set(CPACK_STRIP_FILES ON)
include(CPack)
