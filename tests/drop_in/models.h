// Small models, written straight in protobuf's wire format.
#pragma once

#include <onnxruntime_c_api.h>

#include <string>
#include <variant>
#include <vector>

namespace models {

using Bytes = std::string;

inline Bytes varint(uint64_t value) {
  Bytes bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

inline Bytes number(uint64_t field, int64_t value) {
  return varint(field << 3) + varint(value);
}

inline Bytes message(uint64_t field, const Bytes& bytes) {
  return varint(field << 3 | 2) + varint(bytes.size()) + bytes;
}

template <class T>
Bytes raw(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

struct Axis {
  Axis(int size) : bytes(number(1, size)) {}
  Axis(const char* name, const char* denotation = "") : bytes(message(2, name) + message(3, denotation)) {}

  Bytes bytes;
};

inline Bytes tensor_type(ONNXTensorElementDataType type, const std::vector<Axis>& axes) {
  Bytes shape;
  for (const Axis& axis : axes) shape += message(1, axis.bytes);
  return message(1, number(1, type) + message(2, shape));
}

inline Bytes floats(const std::vector<Axis>& axes) {
  return tensor_type(ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, axes);
}

inline Bytes sequence_type(const Bytes& item) {
  return message(4, message(1, item));
}

inline Bytes map_type(ONNXTensorElementDataType key, const Bytes& value) {
  return message(5, number(1, key) + message(2, value));
}

inline Bytes optional_type(const Bytes& item) {
  return message(9, message(1, item));
}

// The parts of a graph.

inline Bytes input(const std::string& name, const Bytes& type) {
  return message(11, message(1, name) + message(2, type));
}

inline Bytes output(const std::string& name, const Bytes& type) {
  return message(12, message(1, name) + message(2, type));
}

inline Bytes weight(const std::string& name, const std::vector<int64_t>& shape, const std::vector<float>& values) {
  Bytes tensor = number(2, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT) + message(8, name) + message(9, raw(values));
  for (const int64_t size : shape) tensor += number(1, size);
  return message(5, tensor);
}

/// `type` may be "domain:Name".
inline Bytes node(const std::string& type, const std::vector<std::string>& inputs,
                  const std::vector<std::string>& outputs, const Bytes& attributes = "") {
  const size_t colon = type.find(':');
  Bytes fields = message(3, "the " + outputs[0]) + message(4, type.substr(colon + 1)) + attributes;
  if (colon != std::string::npos) fields += message(7, type.substr(0, colon));
  for (const std::string& name : inputs) fields += message(1, name);
  for (const std::string& name : outputs) fields += message(2, name);
  return message(1, fields);
}

using Attribute = std::variant<int64_t, float, std::string, std::vector<int64_t>, std::vector<std::string>>;

inline Bytes attribute(const std::string& name, const Attribute& value) {
  Bytes fields = message(1, name);
  if (const auto* integer = std::get_if<int64_t>(&value)) fields += number(20, 2) + number(3, *integer);
  if (const auto* real = std::get_if<float>(&value)) fields += number(20, 1) + varint(2 << 3 | 5) + raw<float>({*real});
  if (const auto* string = std::get_if<std::string>(&value)) fields += number(20, 3) + message(4, *string);
  if (const auto* integers = std::get_if<std::vector<int64_t>>(&value)) {
    fields += number(20, 7);
    for (const int64_t item : *integers) fields += number(8, item);
  }
  if (const auto* strings = std::get_if<std::vector<std::string>>(&value)) {
    fields += number(20, 8);
    for (const std::string& item : *strings) fields += message(9, item);
  }
  return message(5, fields);
}

inline Bytes graph_attribute(const std::string& name, const Bytes& graph) {
  return message(5, message(1, name) + number(20, 5) + message(6, message(2, name) + graph));
}

inline Bytes model(const Bytes& graph, const Bytes& more_fields = "") {
  const auto opset = [](const char* domain, int version) {
    return message(8, message(1, domain) + number(2, version));
  };
  return number(1, 10) + opset("", 21) + opset("ai.onnx.ml", 3) + opset("acme", 1) + more_fields +
         message(7, message(2, "the graph") + graph);
}

inline Bytes echo(const Bytes& type) {
  return model(input("x", type) + node("Identity", {"x"}, {"y"}) + output("y", type));
}

/// y[n, 2] = x[n, 2] @ w, where w swaps the columns and doubles them.
inline Bytes product(const Bytes& more_graph = "") {
  return model(input("x", floats({{"n", "DATA_BATCH"}, 2})) + weight("w", {2, 2}, {0, 2, 2, 0}) +
               node("MatMul", {"x", "w"}, {"y"}) + output("y", floats({"n", 2})) + more_graph);
}

}  // namespace models
