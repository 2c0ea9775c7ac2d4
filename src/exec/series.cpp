#include "exec/series.h"

#include <fmt/format.h>

#include <algorithm>

#include "formats/numpy/value_file.h"

namespace biopsy {
namespace {

/// Bounds the scratch space, and still leaves loading a small part of the time.
constexpr size_t kRunsPerLoad = 32;

std::optional<Failure> run_in_layout(Executor& executor, const Case& subject, Layout layout, const Series& series,
                                     double timeout_seconds) {
  const ScratchFolder folder(executor.scratch());
  const Path model = write_model_of(subject, folder.path(), layout);
  for (size_t first = 0; first < series.count; first += kRunsPerLoad) {
    const size_t runs = std::min(kRunsPerLoad, series.count - first);
    const ScratchFolder inputs(folder.path());
    CaseFiles files = {.model = model};
    for (size_t i = 0; i < runs; ++i) {
      if (i > 0) files.earlier.push_back(files.inputs);
      files.inputs = inputs.path() / fmt::format("{}{}", i, kValueFileExtension);
      write_value_file(files.inputs, input_arrays(subject.graph, series.inputs(first + i)));
    }
    const RunLimits limits = {.timeout_seconds = timeout_seconds * static_cast<double>(runs), .haste = Haste::kFull};
    const Outcome outcome = within_driver(executor.run(subject, files, subject.runner, limits), subject.runner);
    if (outcome.failure) return outcome.failure;
    for (size_t i = 0; i < runs; ++i) {
      Recording outputs;
      add_outputs(subject.graph, i + 1 < runs ? outcome.earlier_outputs[i] : outcome.outputs, outputs);
      series.take_outputs(first + i, std::move(outputs));
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Failure> run_series(Executor& executor, const Case& subject, const Series& series,
                                  double timeout_seconds) {
  if (series.count == 0) return std::nullopt;
  return in_quickest_layout(
      subject, [&](Layout layout) { return run_in_layout(executor, subject, layout, series, timeout_seconds); });
}

RepeatedRun run_twice(Executor& executor, const Case& sample, const RunLimits& limits) {
  Case twice = sample;
  twice.earlier = {sample.values};
  Outcome outcome = executor.run(twice, limits);
  if (outcome.earlier_outputs.empty()) return {std::move(outcome)};  // The first has failed.
  const Arrays& first = outcome.earlier_outputs[0];
  return {{.outputs = first,
           .load_seconds = outcome.load_seconds,
           .run_seconds = outcome.run_seconds,
           .peak_bytes = outcome.peak_bytes,
           .placement = outcome.placement},
          !outcome.failure && are_identical(first, outcome.outputs)};
}

}  // namespace biopsy
