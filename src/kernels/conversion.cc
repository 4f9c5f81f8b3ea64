#include "kernels/conversion.h"

#include "kernels/kernels.h"

namespace ortolan {
namespace {

Storage storage_of(DataType type) {
  switch (type) {
    case DataType::Float16:
      return Storage::Float16;
    case DataType::Int8:
      return Storage::Int8;
    case DataType::UInt8:
      return Storage::UInt8;
    case DataType::Int32:
      return Storage::Int32;
    default:
      return Storage::Other;
  }
}

}  // namespace

void convert_quickly(DataType from_type, const std::byte* from, DataType to_type, std::byte* to, int64_t count,
                     Rounding rounding) {
  int64_t done = 0;
  if (to_type == DataType::Float32) {
    done = kernels().widen(storage_of(from_type), from, reinterpret_cast<float*>(to), count);
  } else if (from_type == DataType::Float32) {
    done = kernels().narrow(storage_of(to_type), reinterpret_cast<const float*>(from), to, count);
  }
  if (done == count) return;
  convert_elements(from_type, from + done * size_of(from_type), to_type, to + done * size_of(to_type), count - done,
                   rounding);
}

}  // namespace ortolan
