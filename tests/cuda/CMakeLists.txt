# One library stands in for all four of NVIDIA's. `make test-cuda` puts its folder first in the loader's path.
set(folder "${PROJECT_BINARY_DIR}/cuda-emulator")
file(MAKE_DIRECTORY "${folder}")

find_library(ORTOLAN_NVRTC nvrtc HINTS "${ORTOLAN_CUDA_INCLUDE}/../lib64" "${ORTOLAN_CUDA_INCLUDE}/../lib" REQUIRED)

add_library(ortolan_cuda_emulator MODULE blas.cc compiler.cc dnn.cc driver.cc machine.cc threads.cc)
target_link_libraries(ortolan_cuda_emulator PRIVATE ortolan_cuda_headers ${CMAKE_DL_LIBS})
target_compile_definitions(ortolan_cuda_emulator PRIVATE
  REAL_NVRTC="${ORTOLAN_NVRTC}" HOST_COMPILER="${CMAKE_CXX_COMPILER}" FOLDER="${folder}"
  HOST_HEADERS="${CMAKE_CURRENT_SOURCE_DIR}/device" DEVICE_HEADERS="${PROJECT_SOURCE_DIR}/src/cuda/device")
target_compile_options(ortolan_cuda_emulator PRIVATE -U_FORTIFY_SOURCE)  # It would refuse jumps between stacks.
set_target_properties(ortolan_cuda_emulator PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${folder}" CXX_VISIBILITY_PRESET default UNITY_BUILD ${ORTOLAN_UNITY})
foreach(name libcuda.so.1 libnvrtc.so.${ORTOLAN_CUDA_MAJOR} libcublasLt.so.${ORTOLAN_CUDA_MAJOR} libcudnn.so.9)
  file(CREATE_LINK libortolan_cuda_emulator.so "${folder}/${name}" SYMBOLIC)
endforeach()
