# Tests through ONNX Runtime's published headers, from conda-forge's package or its own release.
ortolan_header_library(onnxruntime_headers
  HEADER onnxruntime/core/session/onnxruntime_c_api.h HAS "define ORT_API_VERSION (2[4-9]|[3-9][0-9])"
  CONDA "onnxruntime-cpp=1.24.2=*cpu*"
  URL https://github.com/microsoft/onnxruntime/archive/refs/tags/v1.24.2.tar.gz SUBFOLDER include)
get_target_property(include_folder ortolan_onnxruntime_headers INTERFACE_INCLUDE_DIRECTORIES)
target_include_directories(ortolan_onnxruntime_headers SYSTEM INTERFACE "${include_folder}/onnxruntime/core/session")

# The table, slot by slot. A member can only be named in source code, so the names become a list of macro calls.
set(names_file "${PROJECT_SOURCE_DIR}/src/ort/slot_names.h")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${names_file}")
file(READ "${names_file}" names)
string(REGEX MATCHALL "\"[A-Za-z0-9_]+\"" names "${names}")
list(TRANSFORM names REPLACE "\"(.+)\"" "SLOT(\\1)\n")
string(CONCAT names ${names})
file(CONFIGURE OUTPUT slots.inc CONTENT "${names}")
add_executable(ortolan_slot_tests slots/published.cc slots/slots_test.cc)
target_include_directories(ortolan_slot_tests PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(ortolan_slot_tests PRIVATE ortolan_ort ortolan_onnxruntime_headers GTest::gtest_main)
target_compile_definitions(ortolan_slot_tests PRIVATE ORTOLAN_DOCS_FOLDER="${PROJECT_SOURCE_DIR}/docs")
add_test(NAME drop_in_slots COMMAND ortolan_slot_tests --gtest_brief=1)

# A program written for ONNX Runtime. Where the real library is at hand it is linked to that, with an rpath, and
# `ortolan exec` must take its place without a word from the loader.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(ortolan_drop_in_tests ${sources})
find_library(ORTOLAN_REAL_ONNXRUNTIME onnxruntime PATHS "${include_folder}/../lib" NO_DEFAULT_PATH)
if(ORTOLAN_REAL_ONNXRUNTIME)
  target_link_libraries(ortolan_drop_in_tests PRIVATE "${ORTOLAN_REAL_ONNXRUNTIME}")
  target_link_options(ortolan_drop_in_tests PRIVATE LINKER:--allow-shlib-undefined,--disable-new-dtags)
else()
  target_link_libraries(ortolan_drop_in_tests PRIVATE ortolan_onnxruntime)
endif()
target_link_libraries(ortolan_drop_in_tests PRIVATE ortolan_onnxruntime_headers GTest::gmock_main)
set_target_properties(ortolan_drop_in_tests PROPERTIES UNITY_BUILD ${ORTOLAN_UNITY} UNITY_BUILD_BATCH_SIZE 0)
add_test(NAME drop_in COMMAND ortolan_command exec -- $<TARGET_FILE:ortolan_drop_in_tests> --gtest_brief=1)
set_tests_properties(drop_in PROPERTIES FAIL_REGULAR_EXPRESSION "version information"
                                        ENVIRONMENT ASAN_OPTIONS=verify_asan_link_order=0)

foreach(target ortolan_slot_tests ortolan_drop_in_tests)
  target_compile_options(${target} PRIVATE -O0)
  # Clang's sanitizer compares the names of a function's types, and the published headers' are not ours.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
endforeach()

add_executable(doors EXCLUDE_FROM_ALL "${PROJECT_SOURCE_DIR}/bench/doors.cc")
target_link_libraries(doors PRIVATE ortolan::ortolan ortolan_onnxruntime ortolan_onnxruntime_headers)
set_target_properties(doors PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
