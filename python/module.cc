// The native part of the package, which builds ONNX Runtime's Python interface on it.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <ortolan/device.h>

#include "arrays.h"
#include "gpu_arrays.h"
#include "ort/table.h"
#include "ort/type_info.h"
#include "sessions.h"

namespace ortolan::python {
namespace {

template <class Class>
auto text_of(std::string Class::* member) {
  return [member](const Class& object) { return decoded(object.*member); };
}

void raise_in_python(const std::exception_ptr& exception, void* /*unused*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    const auto* failure = dynamic_cast<const ort::Failure*>(&error);
    const OrtErrorCode code = failure != nullptr ? failure->code() : ort::code_of(error.kind());
    const nanobind::object raised = nanobind::module_::import_("ortolan.errors")
                                        .attr("from_core")(error.kind(), decoded(error.what()), static_cast<int>(code),
                                                           decoded(failure != nullptr ? failure->phrase() : ""));
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

void define_descriptions(nanobind::module_& module) {
  nanobind::class_<Dimension>(module, "Dimension")
      .def_ro("size", &Dimension::size)
      .def_prop_ro("name", text_of(&Dimension::name));

  nanobind::class_<Port>(module, "Port")
      .def_prop_ro("name", text_of(&Port::name))
      .def_prop_ro("type", ort::type_name)
      .def_ro("dimensions", &Port::dimensions);

  const auto custom = [](const Metadata& metadata) {
    nanobind::dict entries;
    for (const auto& [key, value] : metadata.custom) entries[decoded(key)] = decoded(value);
    return entries;
  };
  nanobind::class_<Metadata>(module, "Metadata")
      .def_prop_ro("producer", text_of(&Metadata::producer))
      .def_prop_ro("domain", text_of(&Metadata::domain))
      .def_prop_ro("description", text_of(&Metadata::description))
      .def_prop_ro("graph_name", text_of(&Metadata::graph_name))
      .def_prop_ro("graph_description", text_of(&Metadata::graph_description))
      .def_ro("model_version", &Metadata::model_version)
      .def_prop_ro("custom", custom);
}

}  // namespace
}  // namespace ortolan::python

NB_MODULE(_core, module) {
  using namespace ortolan;
  python::import_numpy();
  nanobind::set_leak_warnings(false);  // A session that a daemon thread holds at exit is no fault.

  nanobind::enum_<ErrorKind>(module, "ErrorKind")
      .value("File", ErrorKind::File)
      .value("NotAModel", ErrorKind::NotAModel)
      .value("InvalidModel", ErrorKind::InvalidModel)
      .value("Unsupported", ErrorKind::Unsupported)
      .value("InvalidArgument", ErrorKind::InvalidArgument)
      .value("Computation", ErrorKind::Computation)
      .value("OutOfMemory", ErrorKind::OutOfMemory)
      .value("Stopped", ErrorKind::Stopped);
  nanobind::register_exception_translator(python::raise_in_python);

  python::define_descriptions(module);
  python::define_gpu_arrays(module);
  python::define_sessions(module);

  module.attr("ONNXRUNTIME_RELEASE") = ort::kRelease;
  module.def("version", version);
  module.def("is_cuda_installed", is_cuda_installed);
  module.def("instruction_set", instruction_set);
}
