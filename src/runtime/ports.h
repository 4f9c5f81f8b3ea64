// Matching what a caller passes with what the model declares.
#pragma once

#include <ortolan/model.h>

#include <unordered_map>

namespace ortolan {

/// A model's inputs or its outputs.
class Ports {
 public:
  /// `kind` is "input" or "output", for messages.
  Ports(std::vector<Port> ports, std::string_view kind);

  const std::vector<Port>& all() const { return ports_; }

  bool has(const std::string& name) const { return indices_.contains(name); }

  /// Throws if there is no such port, listing those that there are.
  size_t index_of(const std::string& name) const;

  /// The tensors in the order of the ports. Throws unless each port gets one, of its type and shape, on the host or on
  /// `device`.
  SmallVector<const Tensor*> arrange(const std::vector<NamedTensor>& tensors, Device device) const;

 private:
  std::string listing() const;

  std::vector<Port> ports_;
  std::string_view kind_;
  std::unordered_map<std::string, size_t> indices_;
};

/// The axes of different inputs that have one name. A model may broadcast if they differ, but that is seldom meant.
class NamedAxes {
 public:
  explicit NamedAxes(const std::vector<Port>& inputs);

  /// Adds a warning the first time that two differ.
  void compare(std::span<const Tensor* const> inputs, std::vector<std::string>& warnings) const;

 private:
  struct Place {
    size_t input;
    size_t axis;
  };

  const std::vector<Port>& ports_;
  std::vector<std::pair<Place, Place>> twins_;
  mutable std::atomic<bool> has_warned_ = false;
};

}  // namespace ortolan
