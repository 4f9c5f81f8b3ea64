// NumPy's .npz format: a zip archive of .npy files.
#pragma once

#include <ortolan/ortolan.h>

namespace ortolan::cli {

bool is_npz(std::string_view bytes);
std::vector<NamedTensor> read_npz(std::string_view bytes);

}  // namespace ortolan::cli
