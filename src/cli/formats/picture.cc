#include "formats/picture.h"

#include <png.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>
#include <memory>

#include "formats/failure.h"

// libjpeg's headers need <cstdio> first, and each other in this order.
#include <jpeglib.h>

#include <jerror.h>

namespace ortolan::cli {
namespace {

constexpr std::string_view kPngMagic = "\x89PNG";
constexpr std::string_view kJpegMagic = "\xff\xd8\xff";

Picture blank_picture(int64_t width, int64_t height) {
  constexpr int64_t kMostPixels = int64_t{1} << 28;
  if (width * height > kMostPixels) {
    fail("it has {}x{} pixels, and the limit is {} in all", width, height, kMostPixels);
  }
  return {width, height, std::vector<uint16_t>(width * height * Picture::kChannels)};
}

/// EXIF's orientation, from 1 (upright) to 8.
int orientation_in(std::string_view tiff) {
  constexpr uint32_t kOrientationTag = 0x112;
  constexpr size_t kEntryBytes = 12;
  const auto number = [&](size_t at, size_t size) {
    uint32_t value = 0;
    for (size_t i = 0; i < size && at + size <= tiff.size(); ++i) {
      value = value << 8 | static_cast<uint8_t>(tiff[at + (tiff[0] == 'M' ? i : size - 1 - i)]);
    }
    return value;
  };
  const size_t directory = number(4, 4);
  for (size_t entry = 0; entry < number(directory, 2); ++entry) {
    const size_t at = directory + 2 + entry * kEntryBytes;
    if (number(at, 2) == kOrientationTag) return static_cast<int>(number(at + 8, 2));
  }
  return 1;
}

Picture upright(Picture stored, int orientation) {
  if (orientation < 2 || orientation > 8) return stored;
  const bool swaps_axes = orientation >= 5;
  const bool mirrors_x = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool mirrors_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Picture picture =
      swaps_axes ? blank_picture(stored.height, stored.width) : blank_picture(stored.width, stored.height);
  for (int64_t y = 0; y < stored.height; ++y) {
    for (int64_t x = 0; x < stored.width; ++x) {
      const int64_t across = mirrors_x ? stored.width - 1 - x : x;
      const int64_t down = mirrors_y ? stored.height - 1 - y : y;
      const int64_t target = swaps_axes ? across * picture.width + down : down * picture.width + across;
      std::copy_n(&stored.pixels[(y * stored.width + x) * Picture::kChannels], Picture::kChannels,
                  &picture.pixels[target * Picture::kChannels]);
    }
  }
  return picture;
}

class PngReader {
 public:
  PngReader()
      : png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, give_up, [](png_structp, png_const_charp) {})),
        info_(png_create_info_struct(png_)) {
    if (info_ == nullptr) throw std::bad_alloc();
  }
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;

  Picture read(std::string_view bytes) {
    // libpng can leave a failed call only by longjmp, so whatever needs destroying is a member.
    unread_ = bytes;
    if (setjmp(png_jmpbuf(png_)) != 0) fail("the PNG is damaged or cut short: {}", message_);
    png_set_read_fn(png_, this, supply);
    png_read_info(png_, info_);
    picture_ = blank_picture(png_get_image_width(png_, info_), png_get_image_height(png_, info_));
    png_set_expand(png_);
    png_set_expand_16(png_);
    png_set_swap(png_);
    png_set_gray_to_rgb(png_);
    png_set_add_alpha(png_, Picture::kWhite, PNG_FILLER_AFTER);
    rgba_.resize(picture_.width * picture_.height * 4);
    for (int passes = png_set_interlace_handling(png_); passes > 0; --passes) {
      for (int64_t row = 0; row < picture_.height; ++row)
        png_read_row(png_, reinterpret_cast<png_bytep>(&rgba_[row * picture_.width * 4]), nullptr);
    }
    for (size_t index = 0; index < picture_.pixels.size(); ++index) {
      const uint16_t* pixel = &rgba_[index / 3 * 4];
      const uint32_t darkness = Picture::kWhite - pixel[index % 3];
      picture_.pixels[index] = Picture::kWhite - (darkness * pixel[3] + Picture::kWhite / 2) / Picture::kWhite;
    }
    png_bytep exif = nullptr;
    png_uint_32 exif_size = 0;
    png_get_eXIf_1(png_, info_, &exif_size, &exif);
    return upright(std::move(picture_), orientation_in({reinterpret_cast<const char*>(exif), exif_size}));
  }

 private:
  static void give_up(png_structp png, png_const_charp message) {
    static_cast<PngReader*>(png_get_error_ptr(png))->message_ = message;
    png_longjmp(png, 1);
  }

  static void supply(png_structp png, png_bytep to, size_t count) {
    std::string_view& unread = static_cast<PngReader*>(png_get_io_ptr(png))->unread_;
    if (count > unread.size()) png_error(png, "the file ends early");
    unread.remove_prefix(unread.copy(reinterpret_cast<char*>(to), count));
  }

  png_structp png_;
  png_infop info_;
  std::string_view unread_;
  std::string message_;
  std::vector<uint16_t> rgba_;
  Picture picture_{};
};

class JpegReader {
 public:
  JpegReader() {
    decoder_.err = jpeg_std_error(&errors_);
    decoder_.client_data = this;
    errors_.error_exit = give_up;
    errors_.emit_message = [](j_common_ptr decoder, int /*level*/) {
      // libjpeg would only warn, and fill the rest with grey. A file that lacks only its end marker is whole.
      const bool may_lack_scans = reinterpret_cast<j_decompress_ptr>(decoder)->progressive_mode != 0;
      const int code = decoder->err->msg_code;
      if (code == JWRN_HIT_MARKER || (code == JWRN_JPEG_EOF && may_lack_scans)) give_up(decoder);
    };
    jpeg_create_decompress(&decoder_);
  }
  ~JpegReader() { jpeg_destroy_decompress(&decoder_); }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;

  Picture read(std::string_view bytes) {
    // libjpeg can leave a failed call only by longjmp, so whatever needs destroying is a member.
    if (setjmp(escape_) != 0) {
      std::array<char, JMSG_LENGTH_MAX> message{};
      errors_.format_message(reinterpret_cast<j_common_ptr>(&decoder_), message.data());
      fail("the JPEG cannot be read: {}", message.data());
    }
    jpeg_mem_src(&decoder_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_save_markers(&decoder_, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(&decoder_, TRUE);
    if (decoder_.num_components == 4) fail("it is a CMYK JPEG, made for print; save it as RGB");
    picture_ = blank_picture(decoder_.image_width, decoder_.image_height);
    decoder_.out_color_space = JCS_RGB;
    jpeg_start_decompress(&decoder_);
    row_.resize(picture_.width * Picture::kChannels);
    for (auto out = picture_.pixels.begin(); decoder_.output_scanline < decoder_.output_height;) {
      JSAMPROW row = row_.data();
      jpeg_read_scanlines(&decoder_, &row, 1);
      out = std::ranges::transform(row_, out, [](uint8_t level) { return level * (Picture::kWhite / 255); }).out;
    }
    constexpr std::string_view kExifMagic("Exif\0\0", 6);
    int orientation = 1;
    for (jpeg_saved_marker_ptr marker = decoder_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view segment(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (segment.starts_with(kExifMagic)) orientation = orientation_in(segment.substr(kExifMagic.size()));
    }
    return upright(std::move(picture_), orientation);
  }

 private:
  [[noreturn]] static void give_up(j_common_ptr decoder) {
    std::longjmp(static_cast<JpegReader*>(decoder->client_data)->escape_, 1);
  }

  jpeg_decompress_struct decoder_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf escape_{};
  std::vector<uint8_t> row_;
  Picture picture_{};
};

}  // namespace

bool is_picture(std::string_view bytes) {
  return bytes.starts_with(kPngMagic) || bytes.starts_with(kJpegMagic);
}

Picture read_picture(std::string_view bytes) {
  return bytes.starts_with(kPngMagic) ? PngReader().read(bytes) : JpegReader().read(bytes);
}

}  // namespace ortolan::cli
