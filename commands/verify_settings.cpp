#include "commands/verify_settings.h"

#include <charconv>
#include <cmath>

#include "commands/run.h"
#include "commands/supervised.h"
#include "runtime/core/error.h"

namespace circlet {
namespace {

std::pair<std::string, std::string> split_at(char separator, const std::string& text, const char* flag,
                                             const char* form) {
  const std::size_t place = text.find(separator);
  require(place != std::string::npos && place > 0 && place + 1 < text.size(), "--{} takes {}, not '{}'", flag, form,
          text);
  return {text.substr(0, place), text.substr(place + 1)};
}

double parse_bound(std::string_view text, const char* flag = "range") {
  const std::string_view digits = text.substr(text.starts_with('+') ? 1 : 0);
  double value = 0;
  const auto [end, problem] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  require(problem == std::errc() && end == digits.data() + digits.size() && !std::isnan(value),
          "--{}: '{}' is not a number", flag, text);
  return value;
}

void require_metric(const std::string& name) {
  std::string known;
  for (const std::span<const verify::MetricInfo> metrics :
       {std::span<const verify::MetricInfo>(verify::kOutputMetrics), {verify::kLayerMetrics}}) {
    for (const verify::MetricInfo& metric : metrics) {
      if (metric.name == name) return;
      known += fmt::format("{}{}", known.empty() ? "" : ", ", metric.name);
    }
  }
  fail(ErrorKind::BadInput, "--limit: there is no metric '{}'; there are {}", name, known);
}

}  // namespace

verify::AccuracyLimits parse_limits(const std::vector<std::string>& texts) {
  verify::AccuracyLimits limits;
  for (const std::string& text : texts) {
    const auto [metric, bound] = split_at('=', text, "limit", "METRIC=X");
    require_metric(metric);
    limits[metric] = parse_bound(bound, "limit");
  }
  return limits;
}

Options VerifySettings::options() {
  Options all = {
      {"inputs", "FILE", "Use these inputs and no others; may be repeated", &inputs, true},
      {"outputs", "FILE", "Also judge these results, recorded elsewhere on the given inputs", &outputs, true},
      {"seed", "N", "Seed of the generated inputs", &seed},
      {"range", "INPUT=LOW:HIGH", "Keep the generated values of an input within bounds", &ranges},
      {"atol", "X", "Judge the outputs by this absolute tolerance, and not by the noise", &atol},
      {"rtol", "X", "Judge the outputs by this relative tolerance, and not by the noise", &rtol},
      {"waive", "NODE=REASON", "Accept a deliberate change at a source node", &waivers},
      {"limit", "METRIC=X",
       "Fail if the accuracy is worse: mae, mape, mpeir, mse, top1, top5, cosine, kl, db, own_db, gathered_db or "
       "clipped",
       &limits},
      {"nhwc-inputs", "", "The candidate takes its inputs of rank 4 as NHWC", &nhwc_inputs},
      {"nhwc-outputs", "", "The candidate gives its outputs of rank 4 as NHWC", &nhwc_outputs},
      {"fixed-batch", "", "The candidate fixes sizes that are dynamic in the source", &fixed_batch},
      {"keep-output", "NAME", "An output that the candidate keeps, by name or position; repeat in its order",
       &kept_outputs},
      {"rename", "SOURCE=CANDIDATE", "An input or output that has another name in the candidate", &renamed},
      {"single-call", "", "Check one call only, and not the buffers that a call updates", &single_call},
      {"runner", "COMMAND",
       "Also run the candidate on a real runtime, by COMMAND MODEL INPUT_PREFIX OUTPUT_PREFIX: circlet-onert, "
       "circlet-litert, circle-interpreter, or a script of yours",
       &runner},
      {"runner-timeout", "SECONDS", "How long one start of the runner may take; by default 60, and 1 for each megabyte",
       &runner_timeout},
      {"precision", "float32|float16", "Also run the candidate as a half-precision device would", &precision},
      threads_option(threads),
      {"json", "FILE", "Write the report as JSON", &json, true},
      {"html", "FILE", "Write the report as a page", &html, true},
      {"junit", "FILE", "Write the report as JUnit XML", &junit, true},
      {"reproducer", "DIR", "Write both models cut down to the first fault, with inputs that show it", &reproducer,
       true},
  };
  const Options converting = conversion.options_for_verify();
  all.insert(all.end(), converting.begin(), converting.end());
  return all;
}

verify::Settings parse_settings(const VerifySettings& settings) {
  verify::Settings parsed{
      .seed = static_cast<std::uint64_t>(settings.seed),
      .atol = settings.atol,
      .rtol = settings.rtol,
      .boundary = {settings.nhwc_inputs, settings.nhwc_outputs, settings.fixed_batch, settings.kept_outputs},
      .single_call = settings.single_call,
      .sequence = settings.conversion.quantization.sequence,
      .target = settings.conversion.parsed_target(),
      .wants_reproducer = !settings.reproducer.empty(),
      .in_float16 = settings.precision == "float16",
  };
  require(parsed.in_float16 || settings.precision.empty() || settings.precision == "float32",
          "--precision takes float32 or float16, not '{}'", settings.precision);
  require(settings.runner.empty() || !split_words(settings.runner).empty(), "--runner names no program");
  require(settings.runner_timeout.value_or(1) > 0, "--runner-timeout must be a positive number of seconds, not {}",
          settings.runner_timeout.value_or(1));
  require(!parsed.sequence || !parsed.single_call, "--sequence does not go with --single-call");
  require(!parsed.sequence || !settings.inputs.empty() || !settings.input_arrays.empty() ||
              !settings.conversion.quantization.calibration.empty(),
          "--sequence needs --inputs, whose samples are the calls");
  for (const double tolerance : {settings.atol.value_or(0), settings.rtol.value_or(0)}) {
    require(std::isfinite(tolerance) && tolerance >= 0, "a tolerance cannot be {}", tolerance);
  }
  for (const std::string& range : settings.ranges) {
    const auto [name, bounds] = split_at('=', range, "range", "INPUT=LOW:HIGH");
    const auto [lowest, highest] = split_at(':', bounds, "range", "INPUT=LOW:HIGH");
    const verify::Interval interval{parse_bound(lowest), parse_bound(highest)};
    require(interval.lowest <= interval.highest, "--range: the bounds of '{}' are in the wrong order", name);
    parsed.ranges[name] = interval;
  }
  parsed.limits = parse_limits(settings.limits);
  for (const std::string& waiver : settings.waivers)
    parsed.waivers.insert(split_at('=', waiver, "waive", "NODE=REASON"));
  for (const std::string& pair : settings.renamed)
    parsed.boundary.renamed.insert(split_at('=', pair, "rename", "SOURCE=CANDIDATE"));
  return parsed;
}

}  // namespace circlet
