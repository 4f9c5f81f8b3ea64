#include "plan_picture.h"

#include <set>

#include "formats/failure.h"
#include "terminal.h"

namespace ortolan::cli {
namespace {

struct PlanRow {
  std::string title;
  std::string result;
  std::string name;
  std::set<size_t> sources;
  size_t last_reader = 0;
  size_t lane = 0;
};

/// An input gets its row just before its first reader, so that a hundred of them need no hundred lanes.
std::vector<PlanRow> rows_of(const Model& model) {
  std::map<std::string, std::string> declarations;
  for (const Port& port : model.inputs()) declarations[port.name] = to_string(port);
  std::vector<PlanRow> rows;
  std::vector<size_t> node_rows;
  std::map<std::string, size_t> input_rows;
  for (const PlannedNode& node : model.plan()) {
    PlanRow row{node.operators, results_of(node), node.name};
    for (const size_t source : node.sources) row.sources.insert(node_rows[source]);
    for (const std::string& input : node.inputs) {
      if (input_rows.emplace(input, rows.size()).second) rows.push_back({"input", declarations[input], input});
      row.sources.insert(input_rows[input]);
    }
    for (const size_t source : row.sources) rows[source].last_reader = rows.size();
    node_rows.push_back(rows.size());
    rows.push_back(std::move(row));
  }
  return rows;
}

/// Returns how many there are.
size_t assign_lanes(std::vector<PlanRow>& rows) {
  std::vector<size_t> busy_until;
  for (size_t index = 0; index < rows.size(); ++index) {
    rows[index].lane = std::ranges::find_if(busy_until, [&](size_t end) { return end <= index; }) - busy_until.begin();
    busy_until.resize(std::max(busy_until.size(), rows[index].lane + 1));
    busy_until[rows[index].lane] = rows[index].last_reader;
  }
  return busy_until.size();
}

std::string as_markup(std::string_view text) {
  std::string escaped;
  for (const char character : printable(text))
    escaped += character == '<' || character == '>' || character == '&' ? fmt::format("&#{};", int{character})
                                                                        : std::string(1, character);
  return escaped;
}

}  // namespace

std::string results_of(const PlannedNode& node) {
  std::vector<std::string> results;
  for (const Port& port : node.outputs) results.push_back(to_string(port));
  return fmt::format("{}", fmt::join(results, ", "));
}

void draw_plan(const Model& model, std::ostream& out) {
  constexpr size_t kRowHeight = 26;
  constexpr size_t kLaneWidth = 18;
  constexpr size_t kLetterWidth = 8;
  constexpr std::array kColours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"};
  const auto x_of = [](size_t lane) { return (lane + 1) * kLaneWidth; };
  const auto y_of = [](size_t row) { return (row + 1) * kRowHeight; };
  const auto colour_of = [&](const PlanRow& row) { return kColours[row.lane % kColours.size()]; };

  std::vector<PlanRow> rows = rows_of(model);
  const size_t text_x = x_of(assign_lanes(rows));
  size_t letters = 0;
  std::string lines;
  std::string labels;
  for (size_t index = 0; index < rows.size(); ++index) {
    const PlanRow& row = rows[index];
    const size_t x = x_of(row.lane);
    const size_t y = y_of(index);
    for (const size_t source : row.sources) {
      lines += fmt::format("<path stroke='{0}' d='M{1} {2}V{3}C{1} {4} {5} {4} {5} {6}'/>\n", colour_of(rows[source]),
                           x_of(rows[source].lane), y_of(source), y - kRowHeight, y - kRowHeight / 2, x, y);
    }
    labels += fmt::format("<circle cx='{}' cy='{}' r='5' fill='{}'/>", x, y, colour_of(row));
    labels += fmt::format(
        "<text x='{}' y='{}'><tspan font-weight='bold'>{}</tspan> {} <tspan fill='#777'>{}</tspan></text>\n", text_x,
        y + 4, as_markup(row.title), as_markup(row.result), as_markup(row.name));
    letters = std::max(letters, row.title.size() + row.result.size() + row.name.size() + 4);
  }
  out << fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{}' height='{}' font-family='monospace' font-size='13'>\n"
      "<rect width='100%' height='100%' fill='white'/>\n<g fill='none' stroke-width='2'>\n{}</g>\n{}</svg>\n",
      text_x + letters * kLetterWidth, y_of(rows.size()), lines, labels);
}

}  // namespace ortolan::cli
