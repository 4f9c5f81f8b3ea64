file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(ortolan_command ${sources})
target_link_libraries(ortolan_command PRIVATE ortolan::ortolan ortolan_cli11 ortolan_fmt JPEG::JPEG PNG::PNG)
target_compile_definitions(ortolan_command PRIVATE FMT_HEADER_ONLY)
target_compile_options(ortolan_command PRIVATE $<$<CONFIG:Release>:-O1>)
set_target_properties(ortolan_command PROPERTIES
  OUTPUT_NAME ortolan RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}"
  UNITY_BUILD ${ORTOLAN_UNITY} UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(main.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
