# It needs only the toolkit's headers: the libraries are opened, and the kernels compiled, when a model asks for a GPU.

file(GLOB headers CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/device" device/*)
foreach(name IN LISTS headers)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS device/${name})
  file(READ device/${name} contents)
  string(APPEND names "\"${name}\",\n")
  string(APPEND texts "R\"header(${contents})header\",\n")
endforeach()
file(CONFIGURE OUTPUT header_names.inc CONTENT "@names@" @ONLY)
file(CONFIGURE OUTPUT header_texts.inc CONTENT "@texts@" @ONLY)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(ortolan_cuda MODULE ${sources})
target_include_directories(ortolan_cuda PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(ortolan_cuda PRIVATE ortolan_engine ortolan_cuda_headers)
target_compile_definitions(ortolan_cuda PRIVATE ORTOLAN_VERSION="${PROJECT_VERSION}")
target_compile_options(ortolan_cuda PRIVATE $<$<CONFIG:Release>:-O2>)
target_link_options(ortolan_cuda PRIVATE LINKER:--exclude-libs,ALL LINKER:--gc-sections LINKER:--as-needed LINKER:--no-undefined)
set_target_properties(ortolan_cuda PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}" UNITY_BUILD ${ORTOLAN_UNITY} UNITY_BUILD_BATCH_SIZE 0)
