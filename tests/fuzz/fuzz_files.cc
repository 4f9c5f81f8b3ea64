// The command's readers of input files. The first byte chooses the reader and the port.
#include "formats/fit_table.h"
#include "formats/json.h"
#include "formats/npy.h"
#include "formats/npz.h"

namespace ortolan::cli {
namespace {

void read(uint8_t choice, std::string_view bytes) {
  const Port numbers{"x", DataType::Float32, std::vector<Dimension>{{}, {2}}};
  const Port integers{"y", DataType::Int8, std::vector<Dimension>{{}}};
  const Port strings{"z", DataType::String};
  const Port map{.name = "m", .type = DataType::Map, .parts = {strings, numbers}};
  const Port sequence{.name = "s", .type = DataType::Sequence, .parts = {numbers}, .is_optional = true};
  const std::array all{numbers, integers, strings, map, sequence};
  const std::span ports = std::span(all).subspan(choice / 8 % all.size());

  if (choice % 8 == 0 && is_npy(bytes)) read_npy(bytes).clone();
  if (choice % 8 == 1) read_npz(bytes);
  if (choice % 8 == 2) json_of(read_json(bytes, ports)[0].tensor);
  if (choice % 8 == 3) parse_onnx_value(std::as_bytes(std::span(bytes)), ports[0]);
  if (choice % 8 >= 4) fit_table(bytes, ports, {.has_header = choice % 8 == 4 ? std::optional(true) : std::nullopt});
}

}  // namespace
}  // namespace ortolan::cli

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    if (size > 0) ortolan::cli::read(data[0], {reinterpret_cast<const char*>(data) + 1, size - 1});
  } catch (const std::runtime_error&) {
    return 0;
  }
  return 0;
}
