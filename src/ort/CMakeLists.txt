# ortolan_ort is ONNX Runtime's interface, for the Python module too. drop-in/ gets the libraries that stand in for it.

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(ortolan_ort STATIC ${sources})
target_link_libraries(ortolan_ort PUBLIC ortolan_engine PRIVATE ortolan_json)
target_compile_options(ortolan_ort PRIVATE $<$<CONFIG:Release>:-O1>)
set_target_properties(ortolan_ort PROPERTIES UNITY_BUILD ${ORTOLAN_UNITY} UNITY_BUILD_BATCH_SIZE 11)

if(NOT ORTOLAN_DROP_IN)
  return()
endif()

set(folder "${PROJECT_BINARY_DIR}/drop-in")
file(MAKE_DIRECTORY "${folder}")

# A program demands the version node of the release that it was linked to. With an empty node for every release, past
# and to come, and symbols that have no version, each one loads without a word.
set(nodes "")
foreach(minor RANGE 0 60)
  foreach(patch RANGE 0 9)
    string(APPEND nodes "VERS_1.${minor}.${patch} {};\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT versions.map CONTENT "${nodes}")

function(ortolan_drop_in_library target source file)
  add_library(${target} SHARED ${source})
  set_target_properties(${target} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${folder}" PREFIX "" SUFFIX "" OUTPUT_NAME ${file} NO_SONAME ON)
  target_link_options(${target} PRIVATE LINKER:-soname,libonnxruntime.so.1 LINKER:--exclude-libs,ALL
                                        "LINKER:--version-script,${CMAKE_CURRENT_BINARY_DIR}/versions.map")
endfunction()

# It holds the whole engine, so that it can be copied over the real one.
ortolan_drop_in_library(ortolan_onnxruntime libraries/onnxruntime.cc libonnxruntime.so.1)
target_link_libraries(ortolan_onnxruntime PRIVATE ortolan_ort)

ortolan_drop_in_library(ortolan_preload libraries/preload.cc preload.so)
target_include_directories(ortolan_preload PRIVATE "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/src")
target_compile_options(ortolan_preload PRIVATE -O2 -fno-exceptions -fno-sanitize=all)
target_link_options(ortolan_preload PRIVATE -fno-sanitize=all)
target_link_libraries(ortolan_preload PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(ortolan_preload PROPERTIES LINKER_LANGUAGE C)
add_dependencies(ortolan_preload ortolan_onnxruntime)

# The names that bindings open, and those of the releases before 1.19, which had the whole version in them.
set(aliases libonnxruntime.so onnxruntime.so onnxruntime.dll)
foreach(minor RANGE 4 18)
  foreach(patch RANGE 0 3)
    list(APPEND aliases libonnxruntime.so.1.${minor}.${patch})
  endforeach()
endforeach()
set(ORTOLAN_DROP_IN_ALIASES ${aliases} PARENT_SCOPE)
foreach(alias IN LISTS aliases)
  file(CREATE_LINK libonnxruntime.so.1 "${folder}/${alias}" SYMBOLIC)
endforeach()

file(GLOB_RECURSE stand_in RELATIVE "${PROJECT_SOURCE_DIR}/python/ortolan/stand_in" CONFIGURE_DEPENDS
     "${PROJECT_SOURCE_DIR}/python/ortolan/stand_in/*.py" "${PROJECT_SOURCE_DIR}/python/ortolan/stand_in/*/METADATA")
foreach(file IN LISTS stand_in)
  configure_file("${PROJECT_SOURCE_DIR}/python/ortolan/stand_in/${file}" "${folder}/python/${file}" COPYONLY)
endforeach()
