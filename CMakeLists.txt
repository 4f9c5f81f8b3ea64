cmake_minimum_required(VERSION 3.25)
project(ortolan VERSION 0.1.0 DESCRIPTION "An ONNX inference engine" LANGUAGES C CXX)

option(ORTOLAN_COMMAND "Build the ortolan command" ${PROJECT_IS_TOP_LEVEL})
option(ORTOLAN_DROP_IN "Build the library that stands in for ONNX Runtime's" ${PROJECT_IS_TOP_LEVEL})
option(ORTOLAN_PYTHON "Build the Python module" OFF)
option(ORTOLAN_TESTS "Build the C++ tests" OFF)
option(ORTOLAN_UNITY "Compile source files in batches, which is much quicker" ON)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

include(cmake/Dependencies.cmake)

set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)

# In a folder of its own, where no loader looks unless it is told to.
include(GNUInstallDirs)
set(ORTOLAN_DROP_IN_FOLDER "${CMAKE_INSTALL_LIBDIR}/ortolan/drop-in")

add_subdirectory(src)
if(ORTOLAN_DROP_IN OR ORTOLAN_PYTHON)
  add_subdirectory(src/ort)
endif()
if(ORTOLAN_COMMAND)
  add_subdirectory(src/cli)
endif()
if(ORTOLAN_PYTHON)
  add_subdirectory(python)
endif()
if(ORTOLAN_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
  add_subdirectory(tests/drop_in)
endif()
