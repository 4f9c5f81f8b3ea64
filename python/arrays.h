// Between NumPy arrays and tensors, without copying. NumPy's own C interface is used because it costs a tenth of what
// the buffer protocol or DLPack does, which matters to models that run in microseconds.
#pragma once

#include <nanobind/nanobind.h>
#include <ortolan/ortolan.h>

namespace ortolan::python {

void import_numpy();

/// Turns what Python passes into tensors. They read arrays in place, so this must outlive them.
class Feeds {
 public:
  /// Lists, dicts and Python numbers take the type of `port`, if there is one; arrays keep their own.
  Tensor convert(nanobind::handle feed, const std::string& name, const Port* port);

 private:
  Tensor borrow_array(nanobind::handle feed, const std::string& name, const Port* port);
  Tensor convert_map(const nanobind::dict& entries, const std::string& name, const Port& port);

  SmallVector<nanobind::object> arrays_;
};

/// An array that a run is to write into; or an empty tensor, for None.
Tensor as_buffer(nanobind::handle array, const std::string& name);

/// An array that takes over a dense tensor's elements; or a list, a dict or None.
nanobind::object to_python(const Tensor& tensor);

/// Bytes that are not valid UTF-8 become replacement characters.
nanobind::object decoded(std::string_view text);

}  // namespace ortolan::python
