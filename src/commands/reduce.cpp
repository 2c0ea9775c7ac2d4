#include "biopsy/reduce.h"

#include "bundle/checksums.h"
#include "commands/all_failures.h"
#include "commands/commands.h"
#include "commands/reduction.h"

namespace biopsy {
namespace {

ReduceReport reduce_first_failure(Job& job) {
  Reduction reduction(job);
  if (auto ending = reduction.find_failure()) return *ending;
  if (auto ending = reduction.shrink()) return *ending;
  StagedOutput staged(job.folder.output(), job.options.force || job.options.resume, job.files_read);
  auto [report, shipped] = reduction.finish(staged.path(), job.folder.best());
  if (!shipped) return report;
  const std::vector<Replacement> private_files = job.folder.draft(shipped->map, shipped->provenance);
  report.warnings = staged.commit_folder(unchanged_repro_files, private_files);
  report.output = job.options.output;
  return report;
}

}  // namespace

ReduceReport run_reduction(const ReduceOptions& options, bool anonymous, const MakeExecutor& make_executor) {
  Job job(options, anonymous, make_executor);
  ReduceReport report = options.all ? reduce_all_failures(job) : reduce_first_failure(job);
  if (report.outcome != ReduceReport::Outcome::kOutOfBudget) job.conclude();
  report.disclosure.warnings.append_range(job.setup.warnings);
  report.warnings.append_range(job.inputs.warnings);
  report.warnings.append_range(job.folder.warnings());
  if (!job.search.fault().empty()) {
    report.warnings.push_back("the result may not be the smallest, since some runs were lost: " + job.search.fault());
  }
  return report;
}

ReduceReport reduce(const ReduceOptions& options) { return run_reduction(options, false, real_executor); }

ReduceReport repro(const ReduceOptions& options) { return run_reduction(options, true, real_executor); }

}  // namespace biopsy
