#include "biopsy/reduce.h"

#include "reduce/all_failures.h"
#include "reduce/reduction.h"

namespace biopsy {
namespace {

ReduceReport reduce_first_failure(Job& job) {
  Reduction reduction(job);
  if (auto ending = reduction.find_failure()) return *ending;
  reduction.shrink();
  StagedOutput staged(job.folder.output(), job.options.force || job.options.resume, job.files_read);
  auto [report, shipped] = reduction.finish(staged.path(), job.folder.best());
  if (!shipped) return report;
  job.folder.save(shipped->map, shipped->provenance);  // First, so that there is never a folder without its map.
  if (const auto moved = staged.commit_folder(files_of_repro_folder(job.options.output))) {
    report.disclosure.warnings.push_back(*moved);
  }
  report.output = job.options.output;
  return report;
}

ReduceReport run_job(const ReduceOptions& options, bool anonymous) {
  Job job(options, anonymous);
  ReduceReport report = options.all ? reduce_all_failures(job) : reduce_first_failure(job);
  report.disclosure.warnings.append_range(job.setup.warnings);
  report.warnings = job.inputs.warnings;
  report.warnings.append_range(job.folder.warnings());
  return report;
}

}  // namespace

ReduceReport reduce(const ReduceOptions& options) { return run_job(options, false); }

ReduceReport repro(const ReduceOptions& options) { return run_job(options, true); }

}  // namespace biopsy
