#include "bench/timing/bench.h"
#include "commands/inputs.h"
#include "commands/limit_options.h"
#include "commands/load.h"
#include "commands/verify.h"
#include "commands/version.h"
#include "frontends/python/binding/bridge.h"
#include "gate/gate.h"
#include "gate/records.h"
#include "gate/worker.h"
#include "runtime/core/error.h"
#include "verify/report/formats.h"

// circlet._core, which ../circlet/_core.pyi describes.
namespace circlet::python {
namespace {

template <typename Work>
auto without_gil(const Work& work) {
  const WithoutGil released;
  return work();
}

template <typename Settings>
Settings settings_from(const nb::dict& values) {
  Settings settings;
  set_options(settings.options(), values);
  return settings;
}

nb::list convert(const nb::str& source, const nb::str& output, const nb::dict& options) {
  const auto settings = settings_from<ConvertSettings>(options);
  const std::string paths[] = {from_python(source), from_python(output)};
  return to_python(without_gil([&] { return convert_file(paths[0], paths[1], settings); }));
}

nb::list verify_pair(const nb::str& source, const nb::str& candidate, const nb::list& samples,
                     const nb::dict& references, const nb::dict& options) {
  auto settings = settings_from<VerifySettings>(options);
  for (const nb::handle sample : samples) settings.input_arrays.push_back(arrays_from_python(sample));
  settings.kernel_set = kernels_from_python(references);
  const std::string paths[] = {from_python(source), from_python(candidate)};
  return to_python(without_gil([&] {
    const verify::Report report = verify_files(paths[0], paths[1], settings);
    return std::vector{verify::to_json(report), verify::to_terminal(report), verify::to_html(report)};
  }));
}

nb::list bench_model(const nb::str& model, const nb::dict& references, const nb::dict& options) {
  auto settings = settings_from<BenchSettings>(options);
  settings.run.kernel_set = kernels_from_python(references);
  const std::string path = from_python(model);
  return to_python(without_gil([&] {
    const BenchReport report = bench(load_model(path), settings);
    return std::vector{bench_json(report), bench_table(report)};
  }));
}

void open_runner(Runner* runner, const nb::str& model, const nb::dict& references, const nb::dict& options) {
  auto settings = settings_from<RunSettings>(options);
  settings.kernel_set = kernels_from_python(references);
  const std::string path = from_python(model);
  without_gil([&] { new (runner) Runner(load_copy(path), settings); });
}

// `inputs` is a list of arrays, a path, or None for the model's samples.
nb::tuple call_runner(Runner& runner, nb::handle inputs) {
  const bool has_arrays = nb::isinstance<nb::list>(inputs);
  const std::vector<NamedArray> arrays = has_arrays ? arrays_from_python(inputs) : std::vector<NamedArray>();
  const std::string path = nb::isinstance<nb::str>(inputs) ? from_python(inputs) : "";
  require(!nb::isinstance<nb::str>(inputs) || !path.empty(), "the path of the inputs is empty");
  std::vector<std::string> notes;
  const std::vector<NamedArray> outputs = without_gil([&] {
    if (has_arrays) return runner.call(arrays, notes);
    const Model& model = runner.model();
    return name_outputs(model,
                        runner.session().call(path.empty() ? model.sample_inputs : read_inputs(model, path, notes)));
  });
  nb::list results;
  for (const NamedArray& output : outputs) results.append(to_python(output));
  return nb::make_tuple(results, to_python(notes));
}

void open_gate(gate::Gate* run, const nb::str& suite, const nb::str& program, nb::handle listener,
               const nb::dict& options) {
  const auto settings = settings_from<gate::GateSettings>(options);
  const std::string paths[] = {from_python(suite), from_python(program)};
  const auto tell = [held = shared(listener)](const std::string& line) {
    const nb::gil_scoped_acquire gil;
    (*held)(to_python(line));
  };
  without_gil([&] { new (run) gate::Gate(paths[0], settings, paths[1], tell); });
}

nb::list gate_jobs(const gate::Gate& run) {
  nb::list jobs;
  for (const std::string& job : run.jobs()) jobs.append(nb::bytes(job.data(), job.size()));
  return jobs;
}

nb::str run_job(const nb::str& program, const nb::bytes& job) {
  const std::string path = from_python(program);
  const std::string jobs[] = {{job.c_str(), job.size()}};
  std::string reply;
  without_gil([&] {
    gate::run_jobs(path, jobs, 1, 1,
                   [&](std::size_t, const gate::Outcome& outcome) { reply = encode_outcome(outcome); });
  });
  return to_python(reply);
}

void complete_job(gate::Gate& run, std::size_t job, const nb::str& reply) {
  const std::string text = reply.c_str();
  without_gil(
      [&] { run.complete(job, gate::decode_outcome(text).value_or(gate::no_verdict("its result was damaged"))); });
}

nb::list finish_gate(gate::Gate& run) {
  return to_python(without_gil([&] {
    const gate::GateReport report = run.finish();
    return std::vector{gate::to_json(report), gate::to_terminal(report), gate::to_html(report)};
  }));
}

void define(nb::module_& module) {
  nb::set_leak_warnings(false);  // a session that a traceback holds at exit is no leak
  install_error_handling();
  module.attr("version") = to_python(version());
  module.def("set_limits", [](const nb::dict& values) { set_options(limit_options(limits()), values); });
  module.def("convert", convert).def("verify", verify_pair).def("bench", bench_model).def("run_job", run_job);
  nb::class_<Runner>(module, "Runner").def("__init__", open_runner).def("call", call_runner, nb::arg("inputs").none());
  nb::class_<gate::Gate>(module, "Gate")
      .def("__init__", open_gate)
      .def("jobs", gate_jobs)
      .def("untimed_jobs", &gate::Gate::untimed_jobs)
      .def("complete", complete_job)
      .def("fail", [](gate::Gate& run, std::size_t job,
                      const nb::str& cause) { run.complete(job, gate::no_verdict(cause.c_str())); })
      .def("run_here", [](gate::Gate& run) { without_gil([&] { run.run_here(); }); })
      .def("finish", finish_gate);
}

}  // namespace
}  // namespace circlet::python

NB_MODULE(_core, module) { circlet::python::define(module); }
