// The C++ API as Python sees it. The package builds ONNX Runtime's interface on top.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"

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
    const nanobind::object raised =
        nanobind::module_::import_("ortolan.errors").attr("from_core")(error.kind(), decoded(error.what()));
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

nanobind::list run(const Model& model, const std::vector<std::string>& wanted, const nanobind::dict& feeds) {
  const std::vector<Port>& ports = model.inputs();
  std::vector<NamedTensor> inputs;
  Feeds converter;
  inputs.reserve(feeds.size());
  for (const auto& [key, feed] : feeds) {
    std::string name = nanobind::str(key).c_str();
    const bool is_in_order = inputs.size() < ports.size() && ports[inputs.size()].name == name;
    const auto port = is_in_order ? ports.begin() + std::ssize(inputs) : std::ranges::find(ports, name, &Port::name);
    Tensor tensor = converter.convert(feed, name, port == ports.end() ? nullptr : &*port);
    inputs.push_back({std::move(name), std::move(tensor)});
  }

  const Outputs outputs = [&] {
    const nanobind::gil_scoped_release unlocked;
    return model.run(inputs, wanted);
  }();
  nanobind::list results;
  for (const NamedTensor& output : outputs) results.append(to_python(output.tensor));
  return results;
}

Model from_bytes(const nanobind::bytes& bytes, int threads, bool rewrite) {
  const std::span data(static_cast<const std::byte*>(bytes.data()), bytes.size());
  const nanobind::gil_scoped_release unlocked;
  return Model::from_bytes(data, {threads, rewrite});
}

Model from_file(const std::filesystem::path& file, int threads, bool rewrite) {
  const nanobind::gil_scoped_release unlocked;
  return Model(file, {threads, rewrite});
}

void define_descriptions(nanobind::module_& module) {
  nanobind::class_<Dimension>(module, "Dimension")
      .def_ro("size", &Dimension::size)
      .def_prop_ro("name", text_of(&Dimension::name));

  nanobind::class_<Port>(module, "Port")
      .def_prop_ro("name", text_of(&Port::name))
      .def_prop_ro("type", [](const Port& port) { return name_of(port.type); })
      .def_ro("dimensions", &Port::dimensions)
      .def_ro("parts", &Port::parts)
      .def_ro("is_optional", &Port::is_optional);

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
      .def_ro("warnings", &Metadata::warnings)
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
      .value("InvalidModel", ErrorKind::InvalidModel)
      .value("Unsupported", ErrorKind::Unsupported)
      .value("InvalidArgument", ErrorKind::InvalidArgument)
      .value("Computation", ErrorKind::Computation)
      .value("OutOfMemory", ErrorKind::OutOfMemory);
  nanobind::register_exception_translator(python::raise_in_python);

  python::define_descriptions(module);
  nanobind::class_<Model>(module, "Model")
      .def_static("from_file", python::from_file)
      .def_static("from_bytes", python::from_bytes)
      .def_prop_ro("inputs", [](const Model& model) { return model.inputs(); })
      .def_prop_ro("outputs", [](const Model& model) { return model.outputs(); })
      .def_prop_ro("metadata", [](const Model& model) { return model.metadata(); })
      .def("run", python::run);

  module.def("version", version);
  module.def("instruction_set", instruction_set);
}
