# ortolan_engine has everything, for the tests and the Python module. The shared library exports only the public API.

add_library(ortolan_internal INTERFACE)
target_include_directories(ortolan_internal INTERFACE "${PROJECT_SOURCE_DIR}/include" "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(ortolan_internal INTERFACE ortolan_fmt ortolan_pcre2 Threads::Threads ${CMAKE_DL_LIBS})

# Results must not depend on whether the compiler chooses to fuse a multiplication with an addition.
target_compile_options(ortolan_internal INTERFACE -ffp-contract=off -fno-math-errno)

set(objects "")

file(GLOB float_kernels CONFIGURE_DEPENDS kernels/simd/*.cc)
file(GLOB integer_kernels CONFIGURE_DEPENDS kernels/simd/integer/*.cc)
file(GLOB staged_kernels CONFIGURE_DEPENDS kernels/simd/staged/*.cc)
set(all_kernels ${float_kernels} ${integer_kernels})
set(widest_kernels ${all_kernels} ${staged_kernels})
set_source_files_properties(${float_kernels} PROPERTIES UNITY_GROUP float)
set_source_files_properties(${integer_kernels} PROPERTIES UNITY_GROUP integer)

# Compiles the list of sources named by `kernels` for one instruction set.
function(ortolan_add_instruction_set name kernels lanes)
  add_library(ortolan_${name} OBJECT ${${kernels}})
  target_link_libraries(ortolan_${name} PRIVATE ortolan_internal ortolan_highway)
  target_compile_options(ortolan_${name} PRIVATE ${ARGN})
  # GCC otherwise moves each multiply-add down to its next use, and then has to spill the tile's sums.
  target_compile_options(ortolan_${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-tree-ter>)
  # With any checks but those of the heap, the unrolled tiles take many minutes to compile.
  if(ORTOLAN_SANITIZERS MATCHES "address|undefined")
    target_compile_options(ortolan_${name} PRIVATE -fno-sanitize=undefined -fno-sanitize-address-use-after-scope
      "$<IF:$<CXX_COMPILER_ID:GNU>,--param=asan-stack=0,-fno-sanitize=fuzzer-no-link>")
  endif()
  target_compile_definitions(ortolan_${name} PRIVATE
    ORTOLAN_TARGET=${name} ORTOLAN_TARGET_NAME="${name}" ORTOLAN_TARGET_LANES=${lanes}
    HWY_COMPILE_ONLY_STATIC HWY_DISABLE_PCLMUL_AES)
  set_target_properties(ortolan_${name} PROPERTIES UNITY_BUILD ${ORTOLAN_UNITY} UNITY_BUILD_MODE GROUP)
  set(objects ${objects} $<TARGET_OBJECTS:ortolan_${name}> PARENT_SCOPE)
  set_property(GLOBAL APPEND PROPERTY ORTOLAN_INSTRUCTION_SETS ${name})
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  ortolan_add_instruction_set(neondot integer_kernels 4 -march=armv8.2-a+dotprod)
  ortolan_add_instruction_set(neon all_kernels 4 -march=armv8-a)
else()
  ortolan_add_instruction_set(avx512vnni integer_kernels 16 -march=x86-64-v4 -mavx512vnni)
  ortolan_add_instruction_set(avx512 widest_kernels 16 -march=x86-64-v4)
  ortolan_add_instruction_set(avxvnni integer_kernels 8 -march=x86-64-v3 -mavxvnni)
  ortolan_add_instruction_set(avx2 all_kernels 8 -march=x86-64-v3)
  ortolan_add_instruction_set(baseline all_kernels 4 -march=x86-64)
endif()

foreach(layer base kernels graph onnx ops rewrite runtime)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cc ${layer}/ml/*.cc ${layer}/contrib/*.cc)
  add_library(ortolan_${layer} OBJECT ${sources})
  target_link_libraries(ortolan_${layer} PRIVATE ortolan_internal)
  # Most of a file's compile time goes into the standard library's templates, which a batch of files shares.
  set_target_properties(ortolan_${layer} PROPERTIES UNITY_BUILD ${ORTOLAN_UNITY} UNITY_BUILD_BATCH_SIZE 7)
  list(APPEND objects $<TARGET_OBJECTS:ortolan_${layer}>)
endforeach()

# These layers have no loops over elements, so -O3 would only make them larger and slower to build.
foreach(layer graph onnx rewrite runtime)
  target_compile_options(ortolan_${layer} PRIVATE $<$<CONFIG:Release>:-O2>)
endforeach()
target_link_libraries(ortolan_base PRIVATE ortolan_xxhash)
set_source_files_properties(base/text.cc base/weight_store.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(ortolan_runtime PRIVATE ORTOLAN_VERSION="${PROJECT_VERSION}")

add_library(ortolan_engine STATIC ${objects})
target_link_libraries(ortolan_engine PUBLIC ortolan_internal)

add_library(ortolan SHARED ${objects})
add_library(ortolan::ortolan ALIAS ortolan)
set_target_properties(ortolan PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                                         LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
target_link_options(ortolan PRIVATE "LINKER:--version-script,${PROJECT_SOURCE_DIR}/cmake/exports.map")

add_library(ortolan_static STATIC ${objects})
add_library(ortolan::static ALIAS ortolan_static)
set_target_properties(ortolan_static PROPERTIES OUTPUT_NAME ortolan EXPORT_NAME static)

foreach(library ortolan ortolan_static)
  target_include_directories(${library} PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
  target_compile_features(${library} PUBLIC cxx_std_20)
  target_link_libraries(${library} PRIVATE $<BUILD_INTERFACE:ortolan_pcre2> Threads::Threads ${CMAKE_DL_LIBS})
endforeach()

# Sleeping workers run this library's code, so it must stay mapped after dlclose.
target_link_options(ortolan PRIVATE LINKER:-z,nodelete)
target_link_options(ortolan_static INTERFACE LINKER:-z,nodelete)
target_link_options(ortolan_engine INTERFACE LINKER:-z,nodelete)
