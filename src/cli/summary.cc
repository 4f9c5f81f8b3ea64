#include "summary.h"

#include <cmath>
#include <numeric>

#include "files.h"
#include "formats/csv.h"
#include "formats/elements.h"
#include "formats/failure.h"
#include "formats/json.h"

namespace ortolan::cli {
namespace {

constexpr int64_t kFewValues = 8;
constexpr int64_t kTopClasses = 5;

Json top_classes(std::span<const double> scores, int64_t most, const Labels& labels) {
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](size_t index) { return std::isnan(scores[index]); });
  const int64_t count = std::min(most, std::ssize(order));
  std::partial_sort(order.begin(), order.begin() + count, order.end(),
                    [&](size_t a, size_t b) { return std::pair(scores[b], a) < std::pair(scores[a], b); });
  Json classes = Json::array();
  for (const size_t index : std::span(order).first(count)) {
    classes.push_back({{"index", index}, {"score", scores[index]}});
    if (labels.size() == scores.size()) classes.back()["label"] = labels[index];
  }
  return classes;
}

void add_statistics(std::span<const double> values, Json& summary) {
  double low = INFINITY;
  double high = -low;
  double sum = 0;
  int64_t count = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    low = std::min(low, value);
    high = std::max(high, value);
    sum += value;
    ++count;
  }
  if (count > 0) summary.update({{"min", low}, {"mean", sum / static_cast<double>(count)}, {"max", high}});
  summary["nans"] = std::ranges::count_if(values, [](double value) { return std::isnan(value); });
  summary["infinities"] = std::ranges::count_if(values, [](double value) { return std::isinf(value); });
}

void add_classes(const Tensor& scores, const Labels& labels, Json& summary) {
  const std::span values = scores.values<double>();
  const bool is_vector = std::ranges::count(scores.shape(), scores.element_count()) == 1;
  if (!is_vector && scores.rank() != 2) return;
  const size_t classes = is_vector ? values.size() : scores.shape()[1];
  if (!labels.empty() && labels.size() != classes)
    summary["note"] = fmt::format("the {} labels do not fit its {} classes", labels.size(), classes);
  if (is_vector) summary["top"] = top_classes(values, kTopClasses, labels);
  for (int64_t row = 0; !is_vector && row < std::min(scores.shape()[0], kFewValues); ++row)
    summary["top_of_rows"].push_back(top_classes(values.subspan(row * classes, classes), 1, labels));
}

std::string show(const Json& value) {
  if (value.is_number_float()) return fmt::format("{:.6g}", value.get<double>());
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string show_values(const Json& summary) {
  std::vector<std::string> shown;
  for (size_t index = 0; index < summary["values"].size(); ++index) {
    const std::string key = summary.contains("keys") ? show(summary["keys"][index]) + ": " : "";
    shown.push_back(key + show(summary["values"][index]));
  }
  return fmt::format("{}{}", fmt::join(shown, ", "), summary["is_whole"] == true ? "" : ", ...");
}

std::string show_range(const Json& summary) {
  if (!summary.contains("min")) return "no finite values";
  return fmt::format("min {}, mean {}, max {}", show(summary["min"]), show(summary["mean"]), show(summary["max"]));
}

void print_classes(const Json& summary) {
  Table table{{"row", "index", "score", "label"}};
  const auto add = [&](const Cell& row, const Json& top) {
    const Style style = row.text.empty() && table.rows.empty() ? Style::Good : Style::Plain;
    table.rows.push_back({row,
                          {top["index"], show(top["index"]), style},
                          {nullptr, show(top["score"]), style},
                          {nullptr, top.value("label", ""), style}});
  };
  for (const Json& top : summary.value("top", Json::array())) add({}, top);
  int64_t row = 0;
  for (const Json& tops : summary.value("top_of_rows", Json::array())) {
    if (!tops.empty()) add(row, tops[0]);
    ++row;
  }
  table.print();
}

}  // namespace

Labels read_labels(const std::string& path) {
  if (path.empty()) return {};
  const std::string bytes = with_context(fmt::format("cannot use '{}'", path), [&] { return read_file(path); });
  return lines_of(bytes);
}

Json summarise(const NamedTensor& output, const Labels& labels) {
  const Tensor& tensor = output.tensor;
  Json summary{{"name", output.name}, {"tensor", to_string(tensor)}};
  if (!tensor) return summary;
  if (tensor.type() == DataType::Sequence) {
    for (int64_t index = 0; index < std::min(tensor.element_count(), kFewValues); ++index)
      summary["items"].push_back(summarise({fmt::format("{}[{}]", output.name, index), tensor.items()[index]}, labels));
    return summary;
  }
  const bool is_map = tensor.type() == DataType::Map;
  const Tensor& values = is_map ? tensor.items()[1] : tensor;
  const bool is_whole = values.element_count() <= kFewValues;
  if (is_map) summary["keys"] = flat_json_of(tensor.items()[0], kFewValues);
  if (is_whole || is_map || !is_real(values.type()))
    summary.update({{"values", flat_json_of(values, kFewValues)}, {"is_whole", is_whole}});
  if (is_map || values.type() == DataType::String || values.element_count() == 0) return summary;

  const Tensor numbers = values.cast(DataType::Float64);
  add_statistics(numbers.values<double>(), summary);
  const bool may_be_scores = is_real(values.type()) && values.rank() > 1 && values.element_count() > values.shape()[0];
  if ((!is_whole && may_be_scores) || (!labels.empty() && is_real(values.type())))
    add_classes(numbers, labels, summary);
  return summary;
}

void print_summary(const Json& summary) {
  print("  " + show(summary["name"]), Style::Title);
  print_line("  " + show(summary["tensor"]));
  if (summary.contains("values")) print_line("  " + show_values(summary));
  if (summary.contains("nans") && !summary.value("is_whole", false)) print_line("  " + show_range(summary));
  if (summary.value("nans", 0) + summary.value("infinities", 0) > 0) {
    print_line(fmt::format("  {} values are NaN and {} are infinite; `ortolan check` finds where NaN begins",
                           show(summary["nans"]), show(summary["infinities"])),
               Style::Bad);
  }
  print_classes(summary);
  if (summary.contains("note")) print_line("  " + show(summary["note"]), Style::Bad);
  for (const Json& item : summary.value("items", Json::array())) print_summary(item);
  if (summary.contains("file")) print_line("  saved as " + show(summary["file"]), Style::Faint);
}

std::string in_one_line(const Json& summary) {
  if (summary.contains("top") && !summary["top"].empty()) {
    const Json& top = summary["top"][0];
    return fmt::format("{} ({})", top.value("label", show(top["index"])), show(top["score"]));
  }
  if (summary.contains("items")) return in_one_line(summary["items"][0]);
  if (summary.contains("values")) return show_values(summary);
  return summary.contains("nans") ? show_range(summary) : show(summary["tensor"]);
}

}  // namespace ortolan::cli
