// Tensors as nested arrays, sequences as arrays, and maps as objects. NaN is null, and infinity is "Infinity".
#pragma once

#include <ortolan/ortolan.h>

#include <nlohmann/json.hpp>

namespace ortolan::cli {

/// An object, or an array of objects that are rows, serves the ports that it has keys for. Anything else is for the
/// first port.
std::vector<NamedTensor> read_json(std::string_view text, std::span<const Port> ports);

/// All its elements in one array.
nlohmann::ordered_json flat_json_of(const Tensor& tensor, int64_t most = INT64_MAX);

nlohmann::ordered_json json_of(const Tensor& tensor);

}  // namespace ortolan::cli
