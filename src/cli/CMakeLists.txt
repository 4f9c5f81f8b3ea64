file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(ortolan_command ${sources})
target_link_libraries(ortolan_command PRIVATE ortolan::ortolan ortolan_cli11 ortolan_fmt JPEG::JPEG PNG::PNG)
cmake_path(ABSOLUTE_PATH ORTOLAN_DROP_IN_FOLDER BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}" OUTPUT_VARIABLE drop_in)
cmake_path(RELATIVE_PATH drop_in BASE_DIRECTORY "${CMAKE_INSTALL_FULL_BINDIR}")
target_compile_definitions(ortolan_command PRIVATE FMT_HEADER_ONLY ORTOLAN_INSTALLED_DROP_IN="${drop_in}")
target_compile_options(ortolan_command PRIVATE $<$<CONFIG:Release>:-O1>)
set_target_properties(ortolan_command PROPERTIES
  OUTPUT_NAME ortolan RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}"
  UNITY_BUILD ${ORTOLAN_UNITY} UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(main.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(ORTOLAN_DROP_IN)
  add_dependencies(ortolan_command ortolan_preload)
endif()

set_target_properties(ortolan_command ortolan PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
set_target_properties(ortolan_command PROPERTIES INSTALL_RPATH "$ORIGIN/${drop_in}/../..")
install(TARGETS ortolan_command ortolan)
