#include "arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

namespace ortolan::python {
namespace {

namespace nb = nanobind;

struct NativeType {
  DataType type;
  int number;
  char kind;
};

constexpr std::array<NativeType, 12> kNativeTypes{{
    {DataType::Float32, NPY_FLOAT32, 'f'},
    {DataType::Int64, NPY_INT64, 'i'},
    {DataType::Int32, NPY_INT32, 'i'},
    {DataType::Bool, NPY_BOOL, 'b'},
    {DataType::UInt8, NPY_UINT8, 'u'},
    {DataType::Float16, NPY_FLOAT16, 'f'},
    {DataType::Float64, NPY_FLOAT64, 'f'},
    {DataType::Int8, NPY_INT8, 'i'},
    {DataType::Int16, NPY_INT16, 'i'},
    {DataType::UInt16, NPY_UINT16, 'u'},
    {DataType::UInt32, NPY_UINT32, 'u'},
    {DataType::UInt64, NPY_UINT64, 'u'},
}};

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

PyArrayObject* as_array(nb::handle object) {
  return reinterpret_cast<PyArrayObject*>(object.ptr());
}

/// Returns a new reference, as NumPy's constructors want. Types that NumPy lacks come from ml_dtypes, by our names.
PyArray_Descr* new_descriptor(DataType type) {
  const auto* native = std::ranges::find(kNativeTypes, type, &NativeType::type);
  if (native != kNativeTypes.end()) return PyArray_DescrFromType(native->number);
  const nb::object scalar_type =
      nb::module_::import_("ml_dtypes").attr(nb::str(name_of(type).begin(), name_of(type).size()));
  return reinterpret_cast<PyArray_Descr*>(nb::module_::import_("numpy").attr("dtype")(scalar_type).release().ptr());
}

DataType type_of(const nb::object& array, const std::string& name) {
  const PyArray_Descr* descriptor = PyArray_DESCR(as_array(array));
  const auto size = static_cast<size_t>(PyArray_ITEMSIZE(as_array(array)));
  for (const NativeType& native : kNativeTypes) {
    if (descriptor->type_num < NPY_USERDEF && native.kind == descriptor->kind && size_of(native.type) == size)
      return native.type;
  }
  const std::string spelling = nb::str(nb::handle(reinterpret_cast<const PyObject*>(descriptor))).c_str();
  if (spelling == name_of(DataType::BFloat16)) return DataType::BFloat16;
  throw Error(ErrorKind::InvalidArgument, "input '" + name + "' has dtype " + spelling + ", which no tensor can hold");
}

nb::object as_ndarray(nb::handle feed, const std::string& name, const Port* port) {
  if (PyArray_Check(feed.ptr())) return nb::borrow(feed);
  const bool is_untyped = PyList_Check(feed.ptr()) || PyTuple_Check(feed.ptr()) || PyFloat_CheckExact(feed.ptr()) ||
                          PyLong_Check(feed.ptr());
  try {
    PyArray_Descr* wanted = is_untyped && port != nullptr ? new_descriptor(port->type) : nullptr;
    return checked(PyArray_FromAny(feed.ptr(), wanted, 0, 0, 0, nullptr));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    throw Error(ErrorKind::InvalidArgument,
                "input '" + name + "' cannot be read as an array: " + nb::str(error.value()).c_str());
  }
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

BorrowedTensor borrow(nb::handle feed, const std::string& name, const Port* port) {
  nb::object object = as_ndarray(feed, name, port);
  const DataType type = type_of(object, name);
  if (!PyArray_ISALIGNED(as_array(object)) || PyArray_ISBYTESWAPPED(as_array(object))) {
    object = checked(PyArray_FromArray(as_array(object), new_descriptor(type), NPY_ARRAY_CARRAY));
  }

  PyArrayObject* array = as_array(object);
  Shape shape;
  Strides strides;
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    shape.push_back(PyArray_DIM(array, axis));
    strides.push_back(PyArray_STRIDE(array, axis) / PyArray_ITEMSIZE(array));
  }
  return {Tensor::wrap(type, std::move(shape), std::move(strides), PyArray_DATA(array), nullptr), std::move(object)};
}

nb::object to_array(const Tensor& tensor) {
  using Owner = std::shared_ptr<const void>;
  static_assert(std::same_as<npy_intp, int64_t>);
  nb::capsule owner(new Owner(tensor.owner()), [](void* pointer) noexcept { delete static_cast<Owner*>(pointer); });
  nb::object array = checked(PyArray_NewFromDescr(&PyArray_Type, new_descriptor(tensor.type()),
                                                  static_cast<int>(tensor.rank()), tensor.shape().data(), nullptr,
                                                  const_cast<void*>(tensor.data()), NPY_ARRAY_CARRAY, nullptr));
  if (PyArray_SetBaseObject(as_array(array), owner.release().ptr()) < 0) throw nb::python_error();
  return array;
}

}  // namespace ortolan::python
