#include "onnx/model_reader.h"

#include "onnx/graph_reader.h"
#include "onnx/node_reader.h"

namespace ortolan::onnx {
namespace {

/// Names the files that people most often take for a model. No ONNX writer starts a file with these bytes.
void reject_other_formats(Bytes bytes) {
  if (bytes.empty()) fail(ErrorKind::NotAModel, "it has 0 bytes");
  std::string_view start(reinterpret_cast<const char*>(bytes.data()), std::min<size_t>(bytes.size(), 256));
  if (start.starts_with("version https://git-lfs")) {
    constexpr std::string_view kSizeField = "\nsize ";
    std::string_view size =
        start.substr(std::min(start.find(kSizeField), start.size() - kSizeField.size()) + kSizeField.size());
    size = size.substr(0, size.find_first_not_of("0123456789"));
    fail(ErrorKind::NotAModel,
         "it is a Git LFS pointer, not the model itself; run `git lfs pull` to fetch its {} bytes",
         size.empty() ? "real" : size);
  }
  if (start.starts_with("PK\x03\x04") || start.starts_with("\x80\x02")) {
    fail(ErrorKind::NotAModel,
         "it is a zip archive or a pickle, such as a PyTorch checkpoint; export the model to ONNX");
  }
  if (start.starts_with("\x89PNG") || start.starts_with("\xff\xd8\xff") || start.starts_with("\x93NUMPY"))
    fail(ErrorKind::NotAModel, "it is a picture or an array, so an input and not a model");
  if (start.starts_with("\x1f\x8b")) fail(ErrorKind::NotAModel, "it is compressed with gzip; unpack it first");
  if (start.find("ORTM") == 4) {
    fail(ErrorKind::NotAModel, "it is in ONNX Runtime's own .ort format; load the .onnx file that it was made from");
  }
  start.remove_prefix(std::min(start.size(), start.find_first_not_of(" \r\n")));
  if (start.starts_with("<!") || start.starts_with("<html")) {
    fail(ErrorKind::NotAModel, "it is a web page; download the raw file instead");
  }
}

/// Newer versions mostly add types and operators, so such a model is tried.
void warn_of_newer_versions(Metadata& metadata) {
  constexpr int64_t kNewestIr = 13;
  const Opsets newest{{"", kNewestOpset}, {"ai.onnx.ml", 5}};
  const auto warn = [&](std::string_view what, int64_t version, int64_t known) {
    if (version <= known) return;
    metadata.warnings.push_back(
        text("the model is of {} {}, and Ortolan knows up to {}; it runs as if it were of that version", what, version,
             known));
  };
  warn("IR version", metadata.ir_version, kNewestIr);
  for (const auto& [domain, known] : newest) {
    const auto imported = metadata.opsets.find(domain);
    if (imported != metadata.opsets.end()) warn(domain.empty() ? "opset" : domain + " opset", imported->second, known);
  }
}

}  // namespace

StoredModel read_model(const Request& request) {
  enum {
    kIrVersion = 1,
    kProducer = 2,
    kProducerVersion = 3,
    kDomain = 4,
    kModelVersion = 5,
    kDescription = 6,
    kGraph = 7,
    kOpset = 8,
    kCustom = 14,
    kFunction = 25,
  };
  reject_other_formats(request.source.bytes());

  StoredModel model;
  Metadata& metadata = model.metadata;
  std::optional<Bytes> graph;
  Functions functions;
  for (const Field& field : Fields(request.source.bytes())) {
    if (field.number() == kIrVersion) metadata.ir_version = field.integer();
    if (field.number() == kProducer) metadata.producer = field.string();
    if (field.number() == kProducerVersion) metadata.producer_version = field.string();
    if (field.number() == kDomain) metadata.domain = field.string();
    if (field.number() == kModelVersion) metadata.model_version = field.integer();
    if (field.number() == kDescription) metadata.description = field.string();
    if (field.number() == kGraph) graph = field.bytes();
    if (field.number() == kOpset) read_opset(field.bytes(), metadata.opsets);
    if (field.number() == kFunction) functions.insert(read_function(field.bytes()));
    if (field.number() == kCustom) metadata.custom.insert(read_key_and_value(field.bytes()));
  }
  if (!graph) fail(ErrorKind::NotAModel, "it has no graph, so it is cut short or not an ONNX model");

  // Opsets came with IR version 3.
  if (metadata.opsets.empty() && metadata.ir_version < 3) metadata.opsets[""] = 1;
  warn_of_newer_versions(metadata);
  read_graph(*graph, request, functions, model);
  return model;
}

}  // namespace ortolan::onnx
