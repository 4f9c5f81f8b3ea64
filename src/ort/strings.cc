// Tensors of strings, whose elements programs copy in and out.
#include "base/view.h"
#include "ort/table.h"
#include "ort/values.h"

namespace ortolan::ort {
namespace {

std::span<std::string> strings_in(const OrtValue& value) {
  return {view_of(value.stored).as<std::string>(), value.tensor().values<std::string>().size()};
}

std::string& string_at(const OrtValue& value, size_t index) {
  const std::span strings = strings_in(value);
  require_argument(index < strings.size(), "element index is out of bounds: {} has no element {}", value.stored, index);
  return strings[index];
}

size_t total_length(const OrtValue& value) {
  size_t length = 0;
  for (const std::string& string : strings_in(value)) length += string.size();
  return length;
}

void copy_all(const OrtValue& value, std::span<char> buffer, std::span<size_t> offsets) {
  const std::span strings = strings_in(value);
  require_argument(offsets.size() == strings.size(), "offsets buffer is not equal to tensor size: {} for {}",
                   offsets.size(), value.stored);
  require_argument(buffer.size() >= total_length(value), "output buffer is too small. Use GetStringTensorDataLength.");
  size_t offset = 0;
  for (size_t index = 0; index < strings.size(); ++index) {
    offsets[index] = offset;
    offset += strings[index].copy(buffer.data() + offset, std::string::npos);
  }
}

}  // namespace

void add_string_slots(Table& api) {
  api.add("FillStringTensor", [](OrtValue& value, const char* const* given, size_t count) {
    const std::span strings = strings_in(value);
    require_argument(count == strings.size(), "input array doesn't equal tensor size: {} for {}", count, value.stored);
    std::ranges::transform(array_of(given, count), strings.begin(),
                           [](const char* string) { return &present(string); });
  });
  api.add("FillStringTensorElement",
          [](OrtValue& value, const std::string& string, size_t index) { string_at(value, index) = string; });
  // The C# binding reads through this too, so the contents must stay.
  api.add("GetResizedStringTensorElementBuffer", [](OrtValue& value, size_t index, size_t length) {
    std::string& string = string_at(value, index);
    string.resize(length);
    return string.data();
  });
  api.add("GetStringTensorDataLength", [](const OrtValue& value) { return total_length(value); });
  api.add("GetStringTensorContent",
          [](const OrtValue& value, void* buffer, size_t room, size_t* offsets, size_t count) {
            copy_all(value, array_of(static_cast<char*>(buffer), room), array_of(offsets, count));
          });
  api.add("GetStringTensorElementLength",
          [](const OrtValue& value, size_t index) { return string_at(value, index).size(); });
  api.add("GetStringTensorElement", [](const OrtValue& value, size_t room, size_t index, void* buffer) {
    const std::string& string = string_at(value, index);
    require_argument(room >= string.size(), "buffer size is too small for string element: it has {} of {} bytes", room,
                     string.size());
    std::ranges::copy(string, array_of(static_cast<char*>(buffer), string.size()).begin());
  });
}

}  // namespace ortolan::ort
