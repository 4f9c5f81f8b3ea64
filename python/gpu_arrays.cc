#include "gpu_arrays.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <bit>

#include "arrays.h"

namespace ortolan::python {
namespace {

namespace nb = nanobind;

using Foreign = nb::ndarray<nb::c_contig, nb::device::cuda>;

const std::map<DataType, nb::dlpack::dtype_code>& dlpack_kinds() {
  using enum DataType;
  using Kind = nb::dlpack::dtype_code;
  static const std::map<DataType, Kind> kKinds{{Float16, Kind::Float},   {Float32, Kind::Float}, {Float64, Kind::Float},
                                               {BFloat16, Kind::Bfloat}, {Bool, Kind::Bool},     {Int8, Kind::Int},
                                               {Int16, Kind::Int},       {Int32, Kind::Int},     {Int64, Kind::Int},
                                               {UInt8, Kind::UInt},      {UInt16, Kind::UInt},   {UInt32, Kind::UInt},
                                               {UInt64, Kind::UInt}};
  return kKinds;
}

nb::dlpack::dtype dlpack_type_of(DataType type) {
  if (!dlpack_kinds().contains(type))
    throw Error(ErrorKind::Unsupported, "DLPack cannot carry " + std::string(name_of(type)));
  return {static_cast<uint8_t>(dlpack_kinds().at(type)), static_cast<uint8_t>(8 * size_of(type)), 1};
}

Device gpu(int index) {
  return {Device::Kind::Cuda, index};
}

GpuArray from_dlpack(nb::handle source) {
  const auto array = std::make_shared<Foreign>();
  if (!nb::try_cast(source, *array, false))
    throw Error(ErrorKind::InvalidArgument,
                "a tensor on a GPU must be writable and contiguous; call .contiguous() on it");
  const Shape shape(array->shape_ptr(), array->shape_ptr() + array->ndim());
  for (const auto& [type, kind] : dlpack_kinds()) {
    if (dlpack_type_of(type) == array->dtype())
      return {Tensor::wrap_buffer(type, shape, array->data(), array, gpu(array->device_id()))};
  }
  throw Error(ErrorKind::Unsupported, "the tensor's element type is not one of ONNX's");
}

nb::object to_dlpack(const nb::handle& self, const nb::kwargs& /*options*/) {
  Tensor& tensor = nb::cast<GpuArray&>(self).tensor;
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  return nb::cast(nb::ndarray<>(tensor.mutable_data(), shape.size(), shape.data(), self, nullptr,
                                dlpack_type_of(tensor.type()), nb::device::cuda::value, tensor.device().index));
}

}  // namespace

void define_gpu_arrays(nb::module_& module) {
  using Sizes = std::vector<int64_t>;
  const auto empty = [](int type, const Sizes& shape, int index) {
    return GpuArray{uninitialized_on(gpu(index), DataType{type}, shape)};
  };
  const auto at = [](uintptr_t address, int type, const Sizes& shape, int index) {
    return GpuArray{Tensor::wrap_buffer(DataType{type}, shape, std::bit_cast<void*>(address), nullptr, gpu(index))};
  };
  nb::class_<GpuArray>(module, "GpuArray")
      .def_static("empty", empty)
      .def_static("at", at)
      .def_static("from_dlpack", from_dlpack)
      .def_prop_ro("element_type", [](const GpuArray& self) { return static_cast<int>(self.tensor.type()); })
      .def_prop_ro("shape",
                   [](const GpuArray& self) { return Sizes(self.tensor.shape().begin(), self.tensor.shape().end()); })
      .def_prop_ro("nbytes", [](const GpuArray& self) { return self.tensor.byte_count(); })
      .def_prop_ro("address", [](const GpuArray& self) { return std::bit_cast<uintptr_t>(self.tensor.data()); })
      .def("numpy", [](const GpuArray& self) { return to_python(copy_to({}, self.tensor)); })
      .def("assign", [](GpuArray& self,
                        nb::handle source) { copy_into(self.tensor, Feeds().convert(source, "the source", nullptr)); })
      .def("__dlpack__", to_dlpack)
      .def("__dlpack_device__",
           [](const GpuArray& self) { return std::pair(nb::device::cuda::value, self.tensor.device().index); });
}

}  // namespace ortolan::python
