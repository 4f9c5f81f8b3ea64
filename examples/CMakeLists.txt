# A project of its own, as yours would be. CMAKE_PREFIX_PATH says where Ortolan is installed.
cmake_minimum_required(VERSION 3.25)
project(ortolan_examples LANGUAGES CXX)

find_package(ortolan REQUIRED)
find_package(OpenCV REQUIRED COMPONENTS core imgcodecs imgproc)

# An OpenCV from conda-forge brings a newer C++ library than the compiler's. The loader finds it; the linker does not.
add_link_options(LINKER:--allow-shlib-undefined)

foreach(example classify superpoint yolo)
  add_executable(${example} ${example}/${example}.cc)
  target_include_directories(${example} PRIVATE .)
  target_link_libraries(${example} PRIVATE ortolan::ortolan ${OpenCV_LIBS})
endforeach()
