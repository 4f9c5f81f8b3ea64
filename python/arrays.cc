#include "arrays.h"

#include <utility>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include "gpu_arrays.h"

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
  if (type == DataType::String) return PyArray_DescrFromType(NPY_OBJECT);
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
  if (descriptor->type_num == NPY_OBJECT) return DataType::String;
  const std::string spelling = nb::str(nb::handle(reinterpret_cast<const PyObject*>(descriptor))).c_str();
  for (auto code = static_cast<int>(DataType::BFloat16); code <= static_cast<int>(DataType::Int2); ++code) {
    if (spelling == name_of(static_cast<DataType>(code))) return static_cast<DataType>(code);
  }
  if (std::string_view("UST").find(descriptor->kind) != std::string_view::npos) return DataType::String;
  throw Error(ErrorKind::InvalidArgument, "input '" + name + "' has dtype " + spelling + ", which no tensor can hold");
}

nb::object as_ndarray(nb::handle feed, const std::string& name, const Port* port) {
  if (PyArray_Check(feed.ptr())) return nb::borrow(feed);
  const bool is_untyped = PyList_Check(feed.ptr()) || PyTuple_Check(feed.ptr()) || PyFloat_CheckExact(feed.ptr()) ||
                          PyLong_Check(feed.ptr());
  try {
    PyArray_Descr* wanted = is_untyped && port != nullptr && port->parts.empty() ? new_descriptor(port->type) : nullptr;
    return checked(PyArray_FromAny(feed.ptr(), wanted, 0, 0, 0, nullptr));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    throw Error(ErrorKind::InvalidArgument,
                "input '" + name + "' cannot be read as an array: " + nb::str(error.value()).c_str());
  }
}

Shape shape_of(PyArrayObject* array) {
  return {PyArray_DIMS(array), PyArray_DIMS(array) + PyArray_NDIM(array)};
}

Tensor strings_of(const nb::object& array, const std::string& name) {
  Tensor strings = Tensor::uninitialized(DataType::String, shape_of(as_array(array)));
  auto next = strings.mutable_values<std::string>().begin();
  const nb::object flat = checked(PyArray_Ravel(as_array(array), NPY_CORDER));
  for (npy_intp index = 0; index < PyArray_SIZE(as_array(flat)); ++index) {
    const nb::object item =
        checked(PyArray_GETITEM(as_array(flat), static_cast<char*>(PyArray_GETPTR1(as_array(flat), index))));
    const bool is_text = nb::isinstance<nb::str>(item);
    if (!is_text && !nb::isinstance<nb::bytes>(item)) {
      throw Error(ErrorKind::InvalidArgument,
                  "input '" + name + "' holds a " + nb::type_name(item.type()).c_str() + ", not a string");
    }
    const auto bytes = is_text ? nb::steal<nb::bytes>(PyUnicode_AsUTF8String(item.ptr())) : nb::borrow<nb::bytes>(item);
    if (!bytes.is_valid()) {
      const nb::python_error error;
      throw Error(ErrorKind::InvalidArgument,
                  "input '" + name + "' is not valid text: " + nb::str(error.value()).c_str());
    }
    next++->assign(bytes.c_str(), bytes.size());
  }
  return strings;
}

nb::object new_array(const Tensor& tensor, void* data) {
  static_assert(std::same_as<npy_intp, int64_t>);
  return checked(PyArray_NewFromDescr(&PyArray_Type, new_descriptor(tensor.type()), static_cast<int>(tensor.rank()),
                                      tensor.shape().data(), nullptr, data, data == nullptr ? 0 : NPY_ARRAY_CARRAY,
                                      nullptr));
}

nb::object to_array(const Tensor& tensor) {
  if (tensor.type() == DataType::String) {
    nb::object array = new_array(tensor, nullptr);
    auto** cell = static_cast<PyObject**>(PyArray_DATA(as_array(array)));
    for (const std::string& text : tensor.values<std::string>())
      Py_XDECREF(std::exchange(*cell++, decoded(text).release().ptr()));
    return array;
  }
  using Owner = std::shared_ptr<const void>;
  nb::capsule owner(new Owner(tensor.owner()), [](void* pointer) noexcept { delete static_cast<Owner*>(pointer); });
  nb::object array = new_array(tensor, const_cast<void*>(tensor.data()));
  if (PyArray_SetBaseObject(as_array(array), owner.release().ptr()) < 0) throw nb::python_error();
  return array;
}

/// Makes dicts, converting the keys only once for maps that share them.
class DictMaker {
 public:
  nb::dict operator()(const Tensor& map) {
    const Tensor& keys = map.items()[0];
    const Tensor& values = map.items()[1];
    if (keys.data() != std::exchange(known_keys_, keys.data()) || !keys_) keys_ = to_array(keys).attr("tolist")();
    const nb::object others = values.type() == DataType::Float32 ? nb::object() : to_array(values).attr("tolist")();
    nb::dict entries;
    size_t index = 0;
    for (const nb::handle key : nb::borrow<nb::list>(keys_)) {
      entries[key] = others ? nb::object(others[index]) : nb::float_(values.values<float>()[index]);
      ++index;
    }
    return entries;
  }

 private:
  const void* known_keys_ = nullptr;
  nb::object keys_;
};

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

nb::object decoded(std::string_view text) {
  return checked(PyUnicode_DecodeUTF8(text.begin(), std::ssize(text), "replace"));
}

Tensor Feeds::convert(nb::handle feed, const std::string& name, const Port* port) {
  if (feed.is_none()) return {};
  if (PyArray_Check(feed.ptr())) return borrow_array(feed, name, port);
  if (nb::isinstance<GpuArray>(feed)) return nb::cast<GpuArray&>(feed).tensor;
  if (nb::hasattr(feed, "_ortolan_value")) return convert(feed.attr("_ortolan_value"), name, port);  // An OrtValue.
  if (port != nullptr && port->type == DataType::Map && nb::isinstance<nb::dict>(feed))
    return convert_map(nb::borrow<nb::dict>(feed), name, *port);
  if (port != nullptr && port->type == DataType::Map && nb::isinstance<nb::list>(feed) && nb::len(feed) == 1)
    return convert(feed[0], name, port);
  if (port == nullptr || port->type != DataType::Sequence ||
      !(nb::isinstance<nb::list>(feed) || nb::isinstance<nb::tuple>(feed))) {
    return borrow_array(feed, name, port);
  }
  std::vector<Tensor> items;
  for (const nb::handle item : feed) items.push_back(convert(item, name, port->parts.data()));
  return Tensor::sequence(std::move(items));
}

Tensor Feeds::convert_map(const nb::dict& entries, const std::string& name, const Port& port) {
  const Tensor keys = borrow_array(entries.keys(), name, &port.parts.front());
  const Tensor values = borrow_array(entries.values(), name, &port.parts.back());
  if (keys.rank() != 1 || values.rank() != 1)
    throw Error(ErrorKind::InvalidArgument, "input '" + name + "' must map single keys to single values");
  return Tensor::map(keys, values);
}

Tensor Feeds::borrow_array(nb::handle feed, const std::string& name, const Port* port) {
  nb::object object = as_ndarray(feed, name, port);
  const DataType type = type_of(object, name);
  if (type == DataType::String) return strings_of(object, name);
  if (!PyArray_ISALIGNED(as_array(object)) || PyArray_ISBYTESWAPPED(as_array(object))) {
    object = checked(PyArray_FromArray(as_array(object), new_descriptor(type), NPY_ARRAY_CARRAY));
  }

  PyArrayObject* array = as_array(object);
  arrays_.push_back(std::move(object));
  Strides strides;
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis)
    strides.push_back(PyArray_STRIDE(array, axis) / PyArray_ITEMSIZE(array));
  return Tensor::wrap(type, shape_of(array), std::move(strides), PyArray_DATA(array), nullptr);
}

Tensor as_buffer(nb::handle array, const std::string& name) {
  if (array.is_none()) return {};
  if (nb::isinstance<GpuArray>(array)) return nb::cast<GpuArray&>(array).tensor;
  if (!PyArray_Check(array.ptr()) || !PyArray_ISCARRAY(as_array(array)) ||
      type_of(nb::borrow(array), name) == DataType::String) {
    throw Error(ErrorKind::InvalidArgument,
                "output '" + name + "' must be bound to a writable, contiguous array of numbers");
  }
  return Tensor::wrap_buffer(type_of(nb::borrow(array), name), shape_of(as_array(array)), PyArray_DATA(as_array(array)),
                             nullptr);
}

nb::object to_python(const Tensor& tensor) {
  if (!tensor) return nb::none();
  if (!tensor.device().is_cpu()) return nb::cast(GpuArray{tensor});
  if (tensor.type() == DataType::Map) return DictMaker()(tensor);
  if (tensor.type() != DataType::Sequence) return to_array(tensor);
  nb::list items;
  DictMaker to_dict;
  for (const Tensor& item : tensor.items())
    items.append(item.type() == DataType::Map ? to_dict(item) : to_python(item));
  return items;
}

}  // namespace ortolan::python
