file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(ortolan_tests ${sources})
target_link_libraries(ortolan_tests PRIVATE ortolan_engine GTest::gtest)
target_compile_definitions(ortolan_tests PRIVATE ORTOLAN_DEMO_FOLDER="${PROJECT_SOURCE_DIR}/demo"
                                                 ORTOLAN_DOCS_FOLDER="${PROJECT_SOURCE_DIR}/docs")
target_compile_options(ortolan_tests PRIVATE $<$<CONFIG:Release>:-O1>)
set_target_properties(ortolan_tests PROPERTIES UNITY_BUILD ${ORTOLAN_UNITY} UNITY_BUILD_BATCH_SIZE 5)

# The whole suite runs on each instruction set that the machine has.
get_property(instruction_sets GLOBAL PROPERTY ORTOLAN_INSTRUCTION_SETS)
foreach(name IN LISTS instruction_sets)
  add_test(NAME suite_on_${name} COMMAND ortolan_tests --gtest_brief=1)
  set_tests_properties(suite_on_${name} PROPERTIES ENVIRONMENT ORTOLAN_ISA=${name} SKIP_RETURN_CODE 77)
  add_test(NAME ${name}_shares_no_code
           COMMAND "${CMAKE_COMMAND}" -DNM=${CMAKE_NM} -DNAME=${name} "-DOBJECTS=$<TARGET_OBJECTS:ortolan_${name}>"
                   -P "${CMAKE_CURRENT_SOURCE_DIR}/shares_no_code.cmake")
endforeach()
