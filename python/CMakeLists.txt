find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

if(NOT SKBUILD)
  set(keep_symbols NOSTRIP)  # For profilers and debuggers.
endif()
nanobind_add_module(_core NB_STATIC ${keep_symbols} NB_SUPPRESS_WARNINGS module.cc arrays.cc gpu_arrays.cc sessions.cc)
target_link_libraries(_core PRIVATE ortolan_ort Python::NumPy)
set_target_properties(_core PROPERTIES UNITY_BUILD ${ORTOLAN_UNITY})

if(NOT SKBUILD)
  # A package that works straight from the build folder, with python/ there on PYTHONPATH.
  set(package "${CMAKE_CURRENT_BINARY_DIR}/ortolan")
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${package}")
  file(MAKE_DIRECTORY "${package}")
  file(GLOB files CONFIGURE_DEPENDS ortolan/*.py ortolan/*.pyi ortolan/stand_in)
  foreach(file IN LISTS files)
    cmake_path(GET file FILENAME name)
    file(CREATE_LINK "${file}" "${package}/${name}" SYMBOLIC)
  endforeach()
endif()
