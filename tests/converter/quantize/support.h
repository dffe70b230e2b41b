#pragma once

#include <gtest/gtest.h>

#include <filesystem>

#include "commands/load.h"
#include "commands/verify.h"
#include "runtime/core/error.h"
#include "runtime/io/circle/circle_writer.h"
#include "verify/report/formats.h"

namespace circlet {

// tools/pytorch/record_quantize_fixtures.py writes these.
inline const std::string kFolder = "tests/fixtures/quantize/";
inline const std::string kClassifier = kFolder + "classifier.pt2", kImages = kFolder + "images";

class Quantized : public testing::Test {
 protected:
  Quantized() : scratch_(testing::TempDir() + "circlet-quantize-XXXXXX") {
    EXPECT_NE(mkdtemp(scratch_.data()), nullptr);
  }
  ~Quantized() override { std::filesystem::remove_all(scratch_); }

  static Model quantized(QuantizeSettings settings, const std::string& source = kClassifier,
                         ConvertSettings conversion = {}) {
    if (settings.calibration.empty()) settings.calibration = kImages;
    conversion.quantization = std::move(settings);
    MemorySink sink;
    convert_model(load_model(source), conversion, sink);
    return load_checked(sink.take(), "quantized").model;
  }

  verify::Report verified(const Model& candidate, VerifySettings settings = {},
                          const std::string& source = kClassifier) {
    if (settings.inputs.empty() && !with_probes_) settings.inputs = {kImages + "/0.npz"};
    OutputFile file(scratch_ + "/candidate.circle");
    write_circle(candidate, file);
    file.commit();
    return verify_files(source, scratch_ + "/candidate.circle", settings);
  }

  // The nth node of this operator.
  static Node& find(Model& model, std::string_view op, int nth = 0) {
    for (Node& node : model.entry().nodes) {
      if (node.op == op && nth-- == 0) return node;
    }
    throw std::runtime_error("the model has no such " + std::string(op));
  }
  static Value& input(Model& model, const Node& node, std::size_t slot) {
    return model.entry().value(node.inputs.at(slot));
  }
  static Value& result(Model& model, const Node& node) { return model.entry().value(node.outputs.at(0)); }

  std::string scratch_;
  bool with_probes_ = false;  // otherwise one sample, which is quicker
};

}  // namespace circlet
