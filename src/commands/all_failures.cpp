#include "commands/all_failures.h"

#include <algorithm>
#include <deque>

#include "base/error.h"
#include "base/text.h"
#include "bundle/checksums.h"
#include "bundle/index.h"
#include "bundle/lead.h"
#include "commands/reduction.h"
#include "find/recurrence.h"
#include "find/remainder.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;
using Ending = ReduceReport::Outcome;

/// One distinct failure.
struct Known {
  std::string remark;                    ///< What a check command says, since its signature is only a status.
  std::multiset<std::string> operators;  ///< With their variants.
  Pattern pattern;
  Question target;
  std::string name;  ///< Of its folders.
  Reduction::Result result;
  uint64_t places = 0;
};

std::set<Key> output_keys(const Graph& graph) {
  std::set<Key> keys;
  for (const ValueId id : graph.main().outputs) keys.insert(graph.values[id].key);
  return keys;
}

class AllFailures {
 public:
  explicit AllFailures(Job& job)
      : job_(job),
        search_(job.search),
        staged_(job.folder.output(), job.options.force || job.options.resume, job.files_read),
        report_(job.blank_report()) {}

  ReduceReport run() && {
    Reduction first(job_);
    if (auto ending = first.find_failure()) return *ending;
    if (auto ending = first.shrink()) return *ending;
    fs::create_directory(staged_.path());
    try {
      const Culprits culprits = reduce(first);
      search_.set_stage("recording");
      open_.emplace_back(job_.whole_cases(), output_keys(job_.original), job_.inputs.are_guessed, job_.setup.recorder);
      remove(culprits);
      while (!open_.empty()) examine_next();
    } catch (const OutOfBudget&) {
      report_.out_of_budget = true;
    }
    return has_fallen_short() ? first.fall_short() : conclude();
  }

 private:
  struct Culprits {
    size_t failure = 0;  ///< Among those known.
    std::set<Key> nodes;
  };

  /// Ships the failure that the reduction has shrunk, unless it is a known one.
  Culprits reduce(Reduction& reduction) {
    const Graph& graph = search_.best().graph;
    const Question target = search_.target().about(search_.best());
    Known found = {search_.settle(target).remark, {}, Pattern::of(graph), target};
    for (const Node& node : graph.nodes) {
      if (!graph.is_constant(node)) found.operators.insert(variant_of(graph, node));
    }
    const auto same = std::ranges::find_if(known_, [&](const Known& other) {
      return other.target.sought.signature == target.sought.signature && other.remark == found.remark &&
             other.operators == found.operators;
    });
    Culprits culprits = {.failure = static_cast<size_t>(same - known_.begin())};
    for (const NodeId id : graph.main().nodes) {
      if (!graph.is_constant(graph.nodes[id])) culprits.nodes.insert(graph.nodes[id].key);
    }
    if (same == known_.end()) ship(reduction, known_.emplace_back(std::move(found)));
    if (job_.is_closing()) throw OutOfBudget();
    job_.apply_budget();
    return culprits;
  }

  void ship(Reduction& reduction, Known& failure) {
    failure.name = fmt::format("{:02}", known_.size());
    const Path best = Path(failure.name) / "best";
    failure.result = reduction.finish(staged_.path() / failure.name, job_.folder.path() / best);
    if (failure.result.shipped || has_fallen_short()) return;
    const ScratchFolder copy(job_.folder.scratch());
    write_case(search_.best(), copy.path());
    job_.folder.store(copy.path(), best);
  }

  /// From the first of the open parts.
  void remove(const Culprits& culprits) {
    Remainder& part = open_.front();
    if (part.is_empty()) return;
    Known& failure = known_[culprits.failure];
    if (!culprits.nodes.empty() && std::ranges::includes(part.nodes(), culprits.nodes)) {
      ++failure.places;
      std::set<Key> nodes = culprits.nodes;
      add_recurrences(failure, nodes);
      return cut_out(nodes, /*opens_entry_points=*/false);
    }
    // It lies in a region. Those are examined by themselves, where it is met again and counted.
    const size_t before = part.samples()[0].graph.node_count();
    cut_out(part.callers(), /*opens_entry_points=*/true);
    if (part.is_empty() || part.samples()[0].graph.node_count() < before) return;
    report_.details.push_back(fmt::format("Failure {} lies in no node that could be cut out, so {} were not examined.",
                                          failure.name, count_of(before, "node")));
    open_.pop_front();
  }

  void add_recurrences(Known& failure, std::set<Key>& culprits) {
    const Case& recorded = open_.front().samples()[0];
    const Dataflow flow(recorded.graph);
    for (const auto& place :
         find_recurrences(search_, recorded, flow, failure.pattern, failure.target, failure.remark, culprits)) {
      ++failure.places;
      culprits.insert_range(place);
    }
  }

  void cut_out(const std::set<Key>& nodes, bool opens_entry_points) {
    search_.set_stage("cutting the culprits out");
    Remainder::Cut cut = open_.front().cut_out(nodes, opens_entry_points, job_.setup.recorder);
    for (Remainder& region : cut.regions) {
      // A function may be called from several places, or by itself.
      if (opened_.insert(region.samples()[0].graph.main().index).second) open_.push_back(std::move(region));
    }
    if (cut.lost_nodes == 0) return;
    report_.details.push_back(
        fmt::format("{} after a failure could not be fed, and went unexamined.", count_of(cut.lost_nodes, "node")));
  }

  void examine_next() {
    if (open_.front().is_empty() || open_.front().nodes().empty()) return open_.pop_front();
    if (swept_.insert(open_.front().samples()[0].graph.main().index).second && remove_known_failures()) return;
    Reduction reduction(job_);
    auto ending = reduction.find_failure_in(open_.front().samples(), open_.front().has_generated_inputs());
    if (!ending) ending = reduction.shrink();
    if (!ending) return remove(reduce(reduction));
    if (ending->outcome == Ending::kOutOfBudget) throw OutOfBudget();
    if (ending->outcome != Ending::kDoesNotFail || ending->hint) {
      report_.details.push_back("Of the rest: " + ending->statement);
    }
    open_.pop_front();
  }

  /// That takes a check for each place, and finding them anew a whole search. False if there are none.
  bool remove_known_failures() {
    std::set<Key> culprits;
    for (Known& failure : known_) add_recurrences(failure, culprits);
    if (!culprits.empty()) cut_out(culprits, /*opens_entry_points=*/false);
    return !culprits.empty();
  }

  bool has_fallen_short() { return (report_.out_of_budget || job_.is_closing()) && job_.is_behind(); }

  ReduceReport conclude() {
    std::vector<IndexEntry> entries;
    for (Known& failure : known_) {
      ReduceReport& finding = report_.findings.emplace_back(failure.result.report);
      finding.count = std::max<uint64_t>(failure.places, 1);
      finding.private_folder = job_.folder.path() / failure.name;
      if (!failure.result.shipped) continue;
      finding.output = job_.options.output / failure.name;
      entries.push_back({failure.name, finding.count, *failure.result.shipped});
    }
    report_.checks = search_.checks();
    report_.private_folder = job_.folder.path();
    report_.failure = report_.findings[0].failure;
    report_.coverage = report_.findings[0].coverage;
    report_.outcome = entries.empty() ? report_.findings[0].outcome : Ending::kWritten;
    report_.statement = fmt::format("Found {}. {}", count_of(known_.size(), "distinct failure"), about_the_rest());
    if (!entries.empty()) commit(entries);
    return std::move(report_);
  }

  std::string about_the_rest() const {
    if (report_.out_of_budget) return "The budget ran out, so there may be more.";
    return report_.details.empty() ? "The rest of the model passes." : "There may be more.";
  }

  void commit(const std::vector<IndexEntry>& entries) {
    if (const auto held = write_index(staged_.path(), report_, entries, job_.original)) {
      report_.outcome = Ending::kCannotBeShared;
      report_.statement = fmt::format("No shareable folder was written: {}.", held->reason);
      for (ReduceReport& finding : report_.findings) finding.output.clear();
      return;
    }
    std::vector<Replacement> private_files;
    for (const IndexEntry& entry : entries) {
      private_files.append_range(job_.folder.draft(entry.shipped.map, entry.shipped.provenance, entry.name));
    }
    report_.warnings = staged_.commit_folder(unchanged_repro_files, private_files);
    report_.output = job_.options.output;
  }

  Job& job_;
  Search& search_;
  StagedOutput staged_;
  ReduceReport report_;
  std::deque<Known> known_;
  std::deque<Remainder> open_;
  // By the regions' places in the file.
  std::set<int32_t> opened_ = {job_.original.main().index};
  std::set<int32_t> swept_ = opened_;
};

}  // namespace

ReduceReport reduce_all_failures(Job& job) { return AllFailures(job).run(); }

}  // namespace biopsy
