// The two commands that write pages of their own results.
#include "exec/runner_script.h"
#include "measure/measure.h"
#include "report/report_files.h"

namespace biopsy {
namespace {

Names runners_of(const BenchOptions& options) {
  Names runners = {options.runner, options.reference};
  runners.append_range(options.converters);
  return runners;
}

Names runners_of(const CompareOptions& options) {
  Names runners = {options.runner, options.reference};
  runners.append_range(options.witnesses);
  runners.append_range(options.converters);
  return runners;
}

template <typename Options, typename Measure>
auto with_pages(const Options& options, const Measure& measure) {
  std::optional<ReportFiles> files;
  auto report = measure(options, [&](std::vector<Path> inputs) {
    files.emplace(options.html, options.csv, options.force, with_runner_files(std::move(inputs), runners_of(options)));
  });
  report.warnings.append_range(files->write(page_of(report)));
  report.files = files->paths();
  return report;
}

}  // namespace

CompareReport compare(const CompareOptions& options) {
  return with_pages(options,
                    [](const auto& asked, const auto& on_loaded) { return measure_difference(asked, on_loaded); });
}

BenchReport bench(const BenchOptions& options) { return with_pages(options, measure_time); }

}  // namespace biopsy
