// NumPy's .npy format.
#pragma once

#include <ortolan/ortolan.h>

#include <ostream>
#include <string_view>

namespace ortolan::cli {

bool is_npy(std::string_view bytes);

/// Either byte order, and either axis order.
Tensor read_npy(std::string_view bytes);

bool fits_npy(const Tensor& tensor);
void write_npy(const Tensor& tensor, std::ostream& out);

}  // namespace ortolan::cli
