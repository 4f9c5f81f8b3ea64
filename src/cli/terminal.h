// Everything that the command prints. Text from a model is shown as text: it cannot send codes to the terminal.
#pragma once

#include <string>
#include <string_view>

namespace ortolan::cli {

enum class Style { Plain, Title, Faint, Good, Bad };

/// With control codes and broken UTF-8 spelled out, such as "\x1b".
std::string printable(std::string_view text);

/// Colour is for terminals, unless NO_COLOR is set.
void print(std::string_view text, Style style = Style::Plain);
void print_line(std::string_view text = "", Style style = Style::Plain);

/// For a program or JSON, which has its own escapes.
void print_verbatim(std::string_view text);

void print_error(std::string_view message);
void print_warning(std::string_view message);

/// Says on a terminal what is going on, until anything else is printed.
void show_progress(std::string_view activity);
void show_progress(std::string_view activity, double share_done);

}  // namespace ortolan::cli
