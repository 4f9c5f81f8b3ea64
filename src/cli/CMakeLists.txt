# The readers and writers of users' files stand apart, so that they can be fuzzed.
file(GLOB sources CONFIGURE_DEPENDS formats/*.cc)
add_library(ortolan_cli_files STATIC ${sources})
target_include_directories(ortolan_cli_files PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_definitions(ortolan_cli_files PUBLIC FMT_HEADER_ONLY)
target_link_libraries(ortolan_cli_files PUBLIC ortolan::ortolan ortolan_fmt ortolan_json
                                        PRIVATE JPEG::JPEG PNG::PNG ZLIB::ZLIB)
target_compile_options(ortolan_cli_files PRIVATE $<$<CONFIG:Release>:-O2>)
set_target_properties(ortolan_cli_files PROPERTIES UNITY_BUILD ${ORTOLAN_UNITY} UNITY_BUILD_BATCH_SIZE 0)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(ortolan_command ${sources})
target_include_directories(ortolan_command PRIVATE "${PROJECT_SOURCE_DIR}/src")  # For the order of ONNX Runtime's slots.
target_link_libraries(ortolan_command PRIVATE ortolan_cli_files ortolan_cli11 Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(ortolan_command PRIVATE ORTOLAN_INSTALLED_DROP_IN="${ORTOLAN_BIN_TO_LIB}/ortolan/drop-in")
target_compile_options(ortolan_command PRIVATE $<$<CONFIG:Release>:-O1>)
set_target_properties(ortolan_command PROPERTIES
  OUTPUT_NAME ortolan RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}"
  UNITY_BUILD ${ORTOLAN_UNITY} UNITY_BUILD_BATCH_SIZE 10)
set_source_files_properties(main.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(ORTOLAN_DROP_IN)
  add_dependencies(ortolan_command ortolan_preload)
endif()
