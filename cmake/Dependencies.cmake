# Finds each library in the first of three places: installed on the system; from conda-forge, if micromamba or conda is
# on PATH; or as the pinned upstream release.
include(FetchContent)

set(ORTOLAN_DEPENDENCY_PREFIX "${PROJECT_BINARY_DIR}/dependencies" CACHE PATH "Where conda-forge packages are put")
find_program(ORTOLAN_CONDA NAMES micromamba mamba conda DOC "Installs missing libraries; OFF to fetch their sources")

function(ortolan_install_from_conda prefix packages)
  message(STATUS "Installing ${packages} from conda-forge")
  execute_process(
    COMMAND "${ORTOLAN_CONDA}" create --yes --quiet --no-deps --prefix "${prefix}" --override-channels
            --channel conda-forge ${packages}
    RESULT_VARIABLE failed OUTPUT_VARIABLE log ERROR_VARIABLE log)
  if(failed)
    message(WARNING "Could not install ${packages} from conda-forge:\n${log}")
  endif()
endfunction()

function(ortolan_fetch name url)
  FetchContent_Declare(${name} URL "${url}" DOWNLOAD_EXTRACT_TIMESTAMP ON SYSTEM ${ARGN})
  FetchContent_MakeAvailable(${name})
  set(${name}_SOURCE_DIR "${${name}_SOURCE_DIR}" PARENT_SCOPE)
endfunction()

# Defines ortolan_<name> for a library of which only the headers are used, so that nothing need be found at run time.
# An installed copy is new enough if its HEADER matches the regular expression HAS.
function(ortolan_header_library name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "HEADER;HAS;CONDA;URL;SUBFOLDER" "")
  function(ortolan_is_new_enough result folder)
    file(STRINGS "${folder}/${ARG_HEADER}" lines REGEX "${ARG_HAS}")
    if(lines STREQUAL "")
      set(${result} FALSE PARENT_SCOPE)
    endif()
  endfunction()

  set(prefix "${ORTOLAN_DEPENDENCY_PREFIX}/${name}")
  set(search ORTOLAN_${name}_INCLUDE "${ARG_HEADER}" PATHS "${prefix}/include" VALIDATOR ortolan_is_new_enough)
  find_path(${search} NO_CMAKE_FIND_ROOT_PATH)
  if(NOT ORTOLAN_${name}_INCLUDE AND ORTOLAN_CONDA)
    ortolan_install_from_conda("${prefix}" "${ARG_CONDA}")
    find_path(${search} NO_CMAKE_FIND_ROOT_PATH)
  endif()
  if(NOT ORTOLAN_${name}_INCLUDE)
    ortolan_fetch(${name} "${ARG_URL}" SOURCE_SUBDIR headers-only)
    set(ORTOLAN_${name}_INCLUDE "${${name}_SOURCE_DIR}/${ARG_SUBFOLDER}")
  endif()
  add_library(ortolan_${name} INTERFACE)
  target_include_directories(ortolan_${name} SYSTEM INTERFACE "${ORTOLAN_${name}_INCLUDE}")
endfunction()

find_package(Threads REQUIRED)

ortolan_header_library(highway
  HEADER hwy/base.h HAS "define HWY_MINOR ([4-9]|[1-9][0-9])" CONDA libhwy=1.4
  URL https://github.com/google/highway/archive/refs/tags/1.4.0.tar.gz SUBFOLDER .)
ortolan_header_library(fmt
  HEADER fmt/base.h HAS "define FMT_VERSION 1[1-9]" CONDA fmt=12
  URL https://github.com/fmtlib/fmt/archive/refs/tags/12.1.0.tar.gz SUBFOLDER include)

ortolan_header_library(xxhash
  HEADER xxhash.h HAS "define XXH_VERSION_MINOR +([8-9]|[1-9][0-9])" CONDA xxhash=0.8
  URL https://github.com/Cyan4973/xxHash/archive/refs/tags/v0.8.3.tar.gz SUBFOLDER .)
ortolan_header_library(json
  HEADER nlohmann/detail/abi_macros.hpp HAS "define NLOHMANN_JSON_VERSION_MAJOR 3" CONDA nlohmann_json=3
  URL https://github.com/nlohmann/json/archive/refs/tags/v3.12.0.tar.gz SUBFOLDER include)

# PCRE2, for regular expressions and Unicode case.
macro(ortolan_find_pcre2)
  set(prefix "${ORTOLAN_DEPENDENCY_PREFIX}/pcre2")
  find_path(ORTOLAN_PCRE2_INCLUDE pcre2.h PATHS "${prefix}/include")
  find_library(ORTOLAN_PCRE2_LIBRARY pcre2-8 PATHS "${prefix}/lib")
endmacro()
ortolan_find_pcre2()
if(NOT (ORTOLAN_PCRE2_INCLUDE AND ORTOLAN_PCRE2_LIBRARY) AND ORTOLAN_CONDA)
  ortolan_install_from_conda("${prefix}" pcre2)
  ortolan_find_pcre2()
endif()
add_library(ortolan_pcre2 INTERFACE)
if(ORTOLAN_PCRE2_INCLUDE AND ORTOLAN_PCRE2_LIBRARY)
  target_include_directories(ortolan_pcre2 SYSTEM INTERFACE "${ORTOLAN_PCRE2_INCLUDE}")
  target_link_libraries(ortolan_pcre2 INTERFACE "${ORTOLAN_PCRE2_LIBRARY}")
else()
  set(PCRE2_BUILD_TESTS OFF CACHE BOOL "")
  set(PCRE2_BUILD_PCRE2GREP OFF CACHE BOOL "")
  set(PCRE2_STATIC_PIC ON CACHE BOOL "")
  ortolan_fetch(pcre2 https://github.com/PCRE2Project/pcre2/releases/download/pcre2-10.45/pcre2-10.45.tar.gz)
  set_property(DIRECTORY "${pcre2_SOURCE_DIR}" PROPERTY EXCLUDE_FROM_ALL ON)
  target_link_libraries(ortolan_pcre2 INTERFACE pcre2-8-static)
endif()

if(ORTOLAN_COMMAND)
  ortolan_header_library(cli11
    HEADER CLI/Version.hpp HAS "define CLI11_VERSION_MAJOR [2-9]" CONDA cli11=2
    URL https://github.com/CLIUtils/CLI11/archive/refs/tags/v2.5.0.tar.gz SUBFOLDER include)

  find_package(JPEG QUIET)
  find_package(PNG QUIET)
  if(NOT (JPEG_FOUND AND PNG_FOUND) AND ORTOLAN_CONDA)
    ortolan_install_from_conda("${ORTOLAN_DEPENDENCY_PREFIX}/pictures" "libjpeg-turbo;libpng;libzlib;zlib")
    list(APPEND CMAKE_PREFIX_PATH "${ORTOLAN_DEPENDENCY_PREFIX}/pictures")
    find_package(JPEG QUIET)
    find_package(PNG QUIET)
  endif()
  # libjpeg-turbo refuses to be built inside another CMake project, so these two have no third place.
  if(NOT (JPEG_FOUND AND PNG_FOUND))
    message(FATAL_ERROR "The ortolan command needs libjpeg and libpng (on Debian: apt install libjpeg-dev libpng-dev). "
                        "To do without it, give CMake -DORTOLAN_COMMAND=OFF, or pip -C cmake.define.ORTOLAN_COMMAND=OFF.")
  endif()
  find_package(ZLIB REQUIRED)
endif()

if(ORTOLAN_CUDA AND NOT CMAKE_CROSSCOMPILING)
  find_program(ORTOLAN_NVCC nvcc HINTS ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin)
  cmake_path(GET ORTOLAN_NVCC PARENT_PATH toolkit)
  find_path(ORTOLAN_CUDA_INCLUDE cublasLt.h HINTS "${toolkit}/../include" /usr/local/cuda/include)
  find_path(ORTOLAN_CUDNN_INCLUDE cudnn_graph.h HINTS "${ORTOLAN_CUDA_INCLUDE}")  # It came with version 9.
  if(EXISTS "${ORTOLAN_CUDA_INCLUDE}/cuda.h")
    file(STRINGS "${ORTOLAN_CUDA_INCLUDE}/cuda.h" version REGEX "define CUDA_VERSION ")
    string(REGEX REPLACE ".* ([0-9]+)[0-9][0-9][0-9]$" "\\1" ORTOLAN_CUDA_MAJOR "${version}")
  endif()
  if(ORTOLAN_CUDA_MAJOR GREATER_EQUAL 12 AND ORTOLAN_CUDNN_INCLUDE AND EXISTS "${ORTOLAN_CUDA_INCLUDE}/nvrtc.h")
    add_library(ortolan_cuda_headers INTERFACE)
    target_include_directories(ortolan_cuda_headers SYSTEM INTERFACE "${ORTOLAN_CUDA_INCLUDE}" "${ORTOLAN_CUDNN_INCLUDE}")
  endif()
endif()

if(ORTOLAN_TESTS)
  # GoogleTest must be built with this compiler's standard library, which conda-forge's is not.
  find_package(GTest CONFIG QUIET)
  if(NOT GTest_FOUND)
    set(INSTALL_GTEST OFF)
    ortolan_fetch(googletest https://github.com/google/googletest/archive/refs/tags/v1.17.0.tar.gz)
  endif()
endif()
