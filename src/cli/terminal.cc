#include "terminal.h"

#include <fmt/color.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <ranges>

namespace ortolan::cli {
namespace {

std::string shown_progress;

bool is_terminal(std::FILE* stream) {
  const char* kind = std::getenv("TERM");
  return isatty(fileno(stream)) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

fmt::text_style look_of(Style style, std::FILE* stream) {
  const char* no_colour = std::getenv("NO_COLOR");
  if (style == Style::Plain || (no_colour != nullptr && *no_colour != '\0') || !is_terminal(stream)) return {};
  if (style == Style::Title) return fmt::emphasis::bold;
  if (style == Style::Faint) return fmt::emphasis::faint;
  return fmt::fg(style == Style::Good ? fmt::terminal_color::green : fmt::terminal_color::red);
}

void replace_progress(const std::string& line) {
  if (line == shown_progress) return;
  std::fflush(stdout);
  std::fprintf(stderr, "\r\x1b[K%s", line.c_str());
  shown_progress = line;
}

void write(std::FILE* stream, std::string_view text, Style style) {
  replace_progress("");
  const std::string styled = fmt::format(look_of(style, stream), "{}", text);
  std::fwrite(styled.data(), 1, styled.size(), stream);
}

void print_message(std::string_view prefix, std::string_view message) {
  std::fflush(stdout);
  write(stderr, prefix, Style::Bad);
  for (const auto line : std::views::split(message, '\n'))
    write(stderr, printable({line.begin(), line.end()}) + "\n", Style::Plain);
}

}  // namespace

std::string printable(std::string_view text) {
  const std::string literal = fmt::format("{:?}", text);
  std::string shown;
  for (size_t at = 1; at + 1 < literal.size(); ++at) {
    if (literal[at] == '\\' && (literal[at + 1] == '"' || literal[at + 1] == '\\')) ++at;
    shown += literal[at];
  }
  return shown;
}

void print(std::string_view text, Style style) {
  write(stdout, printable(text), style);
}

void print_line(std::string_view text, Style style) {
  print(text, style);
  print_verbatim("\n");
}

void print_verbatim(std::string_view text) {
  write(stdout, text, Style::Plain);
}

void print_error(std::string_view message) {
  print_message("ortolan: ", message);
}

void print_warning(std::string_view message) {
  print_message("ortolan: warning: ", message);
}

void show_progress(std::string_view activity) {
  if (is_terminal(stderr)) replace_progress(std::string(activity) + "...");
}

void show_progress(std::string_view activity, double share_done) {
  constexpr int kWidth = 24;
  static const bool is_watched = is_terminal(stderr);
  if (!is_watched) return;
  const std::string bar(static_cast<size_t>(std::clamp(share_done, 0.0, 1.0) * kWidth), '#');
  replace_progress(fmt::format("{} [{:<{}}]", activity, bar, kWidth));
}

}  // namespace ortolan::cli
