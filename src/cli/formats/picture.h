// JPEG and PNG files as they look on a screen: upright, in RGB, with transparency over white.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace ortolan::cli {

struct Picture {
  static constexpr int64_t kChannels = 3;
  static constexpr uint32_t kWhite = 65535;

  int64_t width;
  int64_t height;
  std::vector<uint16_t> pixels;
};

bool is_picture(std::string_view bytes);
Picture read_picture(std::string_view bytes);

}  // namespace ortolan::cli
