// A model in a real ONNX Runtime library, to be timed beside ours. No result of the command ever comes from it.
#pragma once

#include <ortolan/ortolan.h>

#include "ort/slot_names.h"

namespace ortolan::cli {

class Peer {
 public:
  /// Its telemetry is turned off. `inputs` and `wanted`, which is not empty, must outlive it.
  Peer(const std::string& library, const std::string& model, int threads, const std::vector<NamedTensor>& inputs,
       const std::vector<std::string>& wanted);

  const std::string& version() const { return version_; }
  double load_seconds() const { return load_seconds_; }

  /// Any number of threads may call it.
  void run() const { run_for_values(); }

  /// With an empty tensor for each that is not of numbers.
  std::vector<Tensor> outputs() const;

 private:
  using Handle = std::shared_ptr<void>;

  struct Slot {
    consteval Slot(const char* name) {
      while (ort::kSlotNames.at(index) != name) ++index;
    }

    size_t index = 0;
  };

  template <class Result, class... Arguments>
  Result call(Slot slot, Arguments... arguments) const;

  /// For the slots that return a status, which is thrown.
  template <class... Arguments>
  void require(Slot slot, Arguments... arguments) const;

  /// For those that make an object, which `releaser` ends.
  template <class... Arguments>
  Handle make(Slot releaser, Slot slot, Arguments... arguments) const;

  Handle own(void* object, Slot releaser) const;
  Handle value_of(const Tensor& tensor) const;
  Tensor tensor_of(const Handle& value) const;
  std::vector<Handle> run_for_values() const;

  void* const* table_ = nullptr;
  std::string version_;
  double load_seconds_ = 0;
  Handle environment_;
  Handle session_;
  std::vector<Handle> owned_inputs_;
  std::vector<void*> inputs_;
  std::vector<const char*> input_names_;
  std::vector<const char*> output_names_;
};

}  // namespace ortolan::cli
