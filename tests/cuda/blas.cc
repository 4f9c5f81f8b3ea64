#include <cublasLt.h>

#include <bit>
#include <cstring>
#include <map>

#include "machine.h"

using namespace emulator;

namespace {

/// Any of the library's descriptors.
struct Description {
  int64_t at(int attribute, int64_t otherwise = 0) const {
    return attributes.contains(attribute) ? attributes.at(attribute) : otherwise;
  }

  std::map<int, int64_t> attributes;
};

Description& description(const void* handle) {
  return *static_cast<Description*>(const_cast<void*>(handle));
}

template <class Handle>
cublasStatus_t create(Handle* handle, Description initial = {}) {
  *handle = reinterpret_cast<Handle>(new Description(std::move(initial)));
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t destroy(const void* handle) {
  delete &description(handle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t set(const void* handle, int attribute, const void* value, size_t size, bool is_wide) {
  expect(size == (is_wide ? 8 : 4), "an attribute of the right size");
  std::memcpy(&(description(handle).attributes[attribute] = 0), value, size);
  return CUBLAS_STATUS_SUCCESS;
}

Reals::Type type_of(const Description& layout) {
  const int64_t type = layout.at(CUBLASLT_MATRIX_LAYOUT_TYPE);
  return type == CUDA_R_32F ? Reals::Type::Float32 : type == CUDA_R_16F ? Reals::Type::Float16 : Reals::Type::BFloat16;
}

/// A run of matrices that lie by columns, perhaps read transposed.
struct Operand {
  Operand(const void* memory, const Description& layout, bool is_transposed)
      : elements{memory, type_of(layout)},
        rows(layout.at(CUBLASLT_MATRIX_LAYOUT_ROWS)),
        columns(layout.at(CUBLASLT_MATRIX_LAYOUT_COLS)),
        column_stride(layout.at(CUBLASLT_MATRIX_LAYOUT_LD)),
        count(layout.at(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 1)),
        stride(layout.at(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)) {
    expect(rows > 0 && columns > 0 && column_stride >= rows && stride >= 0, "a valid layout");
    expect(elements.is_on_device(index_of(count - 1, rows - 1, columns - 1) + 1), "a matrix on the device");
    if (!is_transposed) return;
    std::swap(rows, columns);
    std::swap(row_stride, column_stride);
  }

  int64_t index_of(int64_t matrix, int64_t row, int64_t column) const {
    return matrix * stride + row * row_stride + column * column_stride;
  }
  float at(int64_t matrix, int64_t row, int64_t column) const { return elements[index_of(matrix, row, column)]; }

  Reals elements;
  int64_t rows;
  int64_t columns;
  int64_t row_stride = 1;
  int64_t column_stride;
  int64_t count;
  int64_t stride;
};

}  // namespace

const char* cublasLtGetStatusString(cublasStatus_t /*status*/) {
  return "an emulated error";
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  return create(handle);
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  return destroy(handle);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* product, cublasComputeType_t arithmetic,
                                        cudaDataType_t /*scale_type*/) {
  if (arithmetic == CUBLAS_COMPUTE_32F_FAST_TF32) count("uses of TF32");
  return create(product);
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t product) {
  return destroy(product);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t product, cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t size) {
  return set(product, attribute, value, size, attribute == CUBLASLT_MATMUL_DESC_BIAS_POINTER);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t distance) {
  return create(layout, {{{CUBLASLT_MATRIX_LAYOUT_TYPE, type},
                          {CUBLASLT_MATRIX_LAYOUT_ROWS, rows},
                          {CUBLASLT_MATRIX_LAYOUT_COLS, columns},
                          {CUBLASLT_MATRIX_LAYOUT_LD, distance}}});
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return destroy(layout);
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute, const void* value,
                                                size_t size) {
  return set(layout, attribute, value, size, attribute != CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return create(preference);
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return destroy(preference);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute, const void* value,
                                                    size_t size) {
  return set(preference, attribute, value, size, attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
}

/// The method remembers the alignments that it was promised.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t /*product*/,
                                              cublasLtMatrixLayout_t /*a*/, cublasLtMatrixLayout_t /*b*/,
                                              cublasLtMatrixLayout_t /*c*/, cublasLtMatrixLayout_t /*d*/,
                                              cublasLtMatmulPreference_t preference, int /*wanted*/,
                                              cublasLtMatmulHeuristicResult_t results[], int* found) {
  for (int operand = 0; operand < 4; ++operand)
    results[0].algo.data[operand] =
        description(preference).at(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + operand, 256);
  *found = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t product, const void* alpha,
                              const void* a_data, cublasLtMatrixLayout_t a_layout, const void* b_data,
                              cublasLtMatrixLayout_t b_layout, const void* beta, const void* c_data,
                              cublasLtMatrixLayout_t c_layout, void* d_data, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* method, void* workspace, size_t workspace_bytes,
                              cudaStream_t stream) {
  count("products");
  const Description& settings = description(product);
  const Operand a(a_data, description(a_layout), settings.at(CUBLASLT_MATMUL_DESC_TRANSA) == CUBLAS_OP_T);
  const Operand b(b_data, description(b_layout), settings.at(CUBLASLT_MATMUL_DESC_TRANSB) == CUBLAS_OP_T);
  const Operand c(c_data, description(c_layout), false);
  const Operand d(d_data, description(d_layout), false);
  expect(a.rows == d.rows && a.columns == b.rows && b.columns == d.columns && a.count == d.count && b.count == d.count,
         "matrices that fit");
  expect(is_on_device(workspace, workspace_bytes), "a workspace on the device");
  const uint64_t* alignment = method->data;
  for (const Operand& operand : {a, b, c, d})
    expect(reinterpret_cast<uintptr_t>(operand.elements.data) % *alignment++ == 0, "the promised alignment");
  const bool has_bias = settings.at(CUBLASLT_MATMUL_DESC_EPILOGUE) == CUBLASLT_EPILOGUE_BIAS;
  const Reals bias{std::bit_cast<const void*>(settings.at(CUBLASLT_MATMUL_DESC_BIAS_POINTER)), d.elements.type};
  expect(!has_bias || bias.is_on_device(d.rows), "a bias on the device");

  submit(stream, [=, factor = *static_cast<const float*>(alpha), c_factor = *static_cast<const float*>(beta)] {
    std::vector<double> sums;
    for (int64_t line = 0; line < d.count * d.columns; ++line) {
      const auto [matrix, column] = std::div(line, d.columns);
      sums.assign(d.rows, 0);
      for (int64_t k = 0; k < a.columns; ++k) {
        const double right = b.at(matrix, k, column);
        for (int64_t row = 0; row < d.rows; ++row) sums[row] += a.at(matrix, row, k) * right;
      }
      for (int64_t row = 0; row < d.rows; ++row) {
        const float addend = c_factor != 0 ? c_factor * c.at(matrix, row, column) : 0;
        d.elements.set(d.index_of(matrix, row, column),
                       factor * static_cast<float>(sums[row]) + addend + (has_bias ? bias[row] : 0));
      }
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}
