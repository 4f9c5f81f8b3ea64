#include "peer.h"

#include <dlfcn.h>

#include <cstdlib>

#include "files.h"
#include "formats/failure.h"
#include "timing.h"

namespace ortolan::cli {
namespace {

/// ONNX Runtime's OrtApiBase.
struct Entrance {
  void* const* (*table_of_version)(uint32_t);
  const char* (*version)();
};

/// A bare name is left for the loader to find.
std::filesystem::path library_in(const std::filesystem::path& path) {
  if (!std::filesystem::exists(path)) return path;
  for (const std::filesystem::path& folder : {path, path / "capi", path / "lib"}) {
    if (!std::filesystem::is_directory(folder)) continue;
    for (const std::filesystem::path& file : list_folder(folder)) {
      if (file.filename().string().starts_with("libonnxruntime.so")) return std::filesystem::absolute(file);
    }
  }
  return std::filesystem::absolute(path);
}

const Entrance& open_library(const std::string& path) {
  setenv("ORT_DISABLE_TELEMETRY", "1", 1);
  void* library = dlopen(library_in(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr)
    fail("give the path of libonnxruntime.so, or of the folder of pip's onnxruntime ({})", dlerror());
  void* entrance = dlsym(library, "OrtGetApiBase");
  if (entrance == nullptr) fail("it lacks OrtGetApiBase, so it is not libonnxruntime.so");
  return *reinterpret_cast<const Entrance* (*)()>(entrance)();
}

}  // namespace

template <class Result, class... Arguments>
Result Peer::call(Slot slot, Arguments... arguments) const {
  return reinterpret_cast<Result (*)(Arguments...)>(table_[slot.index])(arguments...);
}

template <class... Arguments>
void Peer::require(Slot slot, Arguments... arguments) const {
  void* status = call<void*>(slot, arguments...);
  if (status != nullptr)
    fail("ONNX Runtime says: {}", call<const char*>("GetErrorMessage", own(status, "ReleaseStatus").get()));
}

template <class... Arguments>
Peer::Handle Peer::make(Slot releaser, Slot slot, Arguments... arguments) const {
  void* object = nullptr;
  require(slot, arguments..., &object);
  return own(object, releaser);
}

Peer::Handle Peer::own(void* object, Slot releaser) const {
  return {object, reinterpret_cast<void (*)(void*)>(table_[releaser.index])};
}

Peer::Peer(const std::string& library, const std::string& model, int threads, const std::vector<NamedTensor>& inputs,
           const std::vector<std::string>& wanted) {
  constexpr int kLogErrorsOnly = 3;
  const Entrance& entrance = open_library(library);
  table_ = entrance.table_of_version(1);
  version_ = entrance.version();
  environment_ = make("ReleaseEnv", "CreateEnv", kLogErrorsOnly, "ortolan bench");
  require("DisableTelemetryEvents", environment_.get());
  const Handle options = make("ReleaseSessionOptions", "CreateSessionOptions");
  require("SetIntraOpNumThreads", options.get(), threads);
  load_seconds_ = seconds_for(
      [&] { session_ = make("ReleaseSession", "CreateSession", environment_.get(), model.c_str(), options.get()); });
  for (const auto& [name, tensor] : inputs) {
    input_names_.push_back(name.c_str());
    inputs_.push_back(owned_inputs_.emplace_back(value_of(tensor)).get());
  }
  for (const std::string& name : wanted) output_names_.push_back(name.c_str());
}

Peer::Handle Peer::value_of(const Tensor& tensor) const {
  if (!tensor || tensor.type() > DataType::BFloat16) fail("only tensors of the common types can be handed to it");
  const Tensor dense = tensor.clone();
  void* allocator = nullptr;
  require("GetAllocatorWithDefaultOptions", &allocator);
  Handle value =
      make("ReleaseValue", "CreateTensorAsOrtValue", allocator, dense.shape().data(), dense.rank(), dense.type());
  if (dense.type() == DataType::String) {
    std::vector<const char*> texts;
    for (const std::string& text : dense.values<std::string>()) texts.push_back(text.c_str());
    require("FillStringTensor", value.get(), texts.data(), texts.size());
  } else {
    std::byte* data = nullptr;
    require("GetTensorMutableData", value.get(), &data);
    std::copy_n(static_cast<const std::byte*>(dense.data()), dense.byte_count(), data);
  }
  return value;
}

Tensor Peer::tensor_of(const Handle& value) const {
  int is_tensor = 0;
  require("IsTensor", value.get(), &is_tensor);
  if (is_tensor == 0) return {};
  const Handle info = make("ReleaseTensorTypeAndShapeInfo", "GetTensorTypeAndShape", value.get());
  DataType type{};
  size_t rank = 0;
  require("GetTensorElementType", info.get(), &type);
  require("GetDimensionsCount", info.get(), &rank);
  if (type == DataType::String || type > DataType::UInt64) return {};
  Shape shape(rank, 0);
  void* data = nullptr;
  require("GetDimensions", info.get(), shape.data(), rank);
  require("GetTensorMutableData", value.get(), &data);
  return Tensor::wrap_buffer(type, shape, data, nullptr).clone();
}

std::vector<Peer::Handle> Peer::run_for_values() const {
  std::vector<void*> outputs(output_names_.size());
  require("Run", session_.get(), static_cast<void*>(nullptr), input_names_.data(), inputs_.data(), inputs_.size(),
          output_names_.data(), outputs.size(), outputs.data());
  std::vector<Handle> owned;
  for (void* output : outputs) owned.push_back(own(output, "ReleaseValue"));
  return owned;
}

std::vector<Tensor> Peer::outputs() const {
  std::vector<Tensor> tensors;
  for (const Handle& value : run_for_values()) tensors.push_back(tensor_of(value));
  return tensors;
}

}  // namespace ortolan::cli
