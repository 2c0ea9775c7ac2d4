#include "biopsy/compare.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "exec/failure.h"
#include "exec/placement.h"
#include "exec/precision.h"
#include "measure/fragility.h"
#include "report/common.h"
#include "report/conversion.h"
#include "report/costs.h"
#include "report/page.h"
#include "report/render.h"

namespace biopsy {

Record record_of(const Deviation& deviation) {
  return {"Deviation(Row)",
          {{"type", deviation.type},
           {"reference_type", deviation.reference_type},
           {"unit", deviation.in_steps ? "steps" : ""},
           {"count", deviation.count},
           {"wrong", deviation.wrong},
           {"max_absolute", may_be_none(deviation.max_absolute)},
           {"max_relative", may_be_none(deviation.max_relative)},
           {"tolerance_used", may_be_none(deviation.tolerance_used)},
           {"sqnr_db", may_be_none(deviation.sqnr_db)},
           {"cosine", may_be_none(deviation.cosine)},
           {"nans", deviation.nans},
           {"infinities", deviation.infinities},
           {"reference_nans", deviation.reference_nans},
           {"reference_infinities", deviation.reference_infinities}}};
}

namespace {

using Standing = CompareReport::Verdict;
using Location = CompareReport::Location;
using Row = CompareReport::Node;
using enum Column::Kind;

struct OutputRow {
  size_t sample = 0;
  CompareReport::Output output;
};

Record record_of(const OutputRow& row) {
  const auto& [name, deviation] = row.output;
  return {"OutputRow(Row)",
          {{"sample", row.sample}, {"name", name}, {"flagged", deviation.wrong > 0}, record_of(deviation)}};
}

std::vector<OutputRow> output_rows(const std::vector<CompareReport::Sample>& samples) {
  std::vector<OutputRow> rows;
  for (size_t sample = 0; sample < samples.size(); ++sample) {
    for (const CompareReport::Output& output : samples[sample].outputs) rows.push_back({sample, output});
  }
  return rows;
}

struct NodeRow {
  Row node;
  std::string status;
};

Record record_of(const NodeRow& row) {
  const Row& node = row.node;
  return {"NodeRow(Row)",
          {{"region", node.region},
           {"index", node.index},
           {"op", node.op},
           {"node", node.name},
           {"text", node.text},
           {"status", row.status},
           {"flagged", !row.status.empty() || node.failure},
           {"own", node.own},
           {"accumulated", node.accumulated},
           {"failure", node.failure},
           {"note", node.note},
           {"float16_overflow", node.float16_overflow}}};
}

NodeRow node_row(const Location& location, size_t position) {
  const Row& node = location.nodes[position];
  if (location.first == position) return {node, "first"};
  if (std::ranges::contains(location.group, position)) return {node, "in group"};
  return {node, node.own && node.own->wrong > 0 ? "wrong" : ""};
}

template <typename Positions>
std::vector<NodeRow> node_rows(const Location& location, const Positions& positions) {
  std::vector<NodeRow> rows;
  rows.reserve(positions.size());
  for (const size_t position : positions) rows.push_back(node_row(location, position));
  return rows;
}

std::vector<NodeRow> node_rows(const Location& location) {
  return node_rows(location, std::views::iota(size_t{0}, location.nodes.size()));
}

Table output_table(const CompareReport& report) {
  Table table = {"outputs",
                 "Outputs",
                 {{"name", "output", kText},
                  {"type", "type", kText},
                  {"wrong", "wrong", kInteger},
                  {"max_absolute", "max abs"},
                  {"unit", "in", kText},
                  {"max_relative", "max rel"},
                  {"sqnr_db", "SQNR dB"},
                  {"cosine", "cosine", kCosine},
                  {"nans", "NaN", kInteger},
                  {"infinities", "inf", kInteger},
                  {"tolerance_used", "x tolerance"}}};
  if (report.samples.size() > 1) table.columns.insert(table.columns.begin(), {"sample", "sample", kInteger});
  table.rows = json_of(output_rows(report.samples));
  return table;
}

Table node_table(const Location& location) {
  Table table = {"nodes",
                 "Nodes",
                 {{"index", "index", kInteger},
                  {"op", "op", kText},
                  {"node", "node", kText},
                  {"own.max_absolute", "own abs"},
                  {"own.unit", "in", kText},
                  {"own.tolerance_used", "own x tol"},
                  {"accumulated.max_absolute", "accum. abs"},
                  {"accumulated.sqnr_db", "accum. SQNR"},
                  {"status", "status", kText},
                  {"float16_overflow", "float16 overflow", kFlag},
                  {"note", "note", kText}}};
  if (std::ranges::any_of(location.nodes, &Row::region)) {
    table.columns.insert(table.columns.begin(), {"region", "region", kInteger});
  }
  table.rows = json_of(node_rows(location));
  return table;
}

std::string name_of(const Row& node) {
  const std::string name = node.name.empty() ? std::to_string(node.index) : quote(node.name);
  return fmt::format("{} {}{}", node.op, name, node.region == 0 ? "" : fmt::format(" in region {}", node.region));
}

std::string headline(const CompareReport& report) {
  const auto differs = [](const CompareReport::Sample& sample) {
    return std::ranges::any_of(sample.outputs, [](const auto& output) { return output.deviation.wrong > 0; });
  };
  const auto differing = std::ranges::count_if(report.samples, differs);
  const size_t samples = report.samples.size();
  const std::string where = samples > 1 ? fmt::format(" on {} of {} samples", differing, samples) : "";
  if (const auto& later = report.later_run) {
    return fmt::format("Each sample is right in a freshly loaded model, but run {} of one model, on sample {}, {}.",
                       later->run + 1, later->sample,
                       later->result.failure ? describe(*later->result.failure) : "gives other outputs");
  }
  if (!report.gates.empty() && (report.verdict == Standing::kAgree || report.verdict == Standing::kDiffer)) {
    return report.verdict == Standing::kAgree ? "The outputs meet every target." : "The outputs miss a target.";
  }
  switch (report.verdict) {
    case Standing::kAgree:
      return samples > 1 ? fmt::format("The outputs agree on all {} samples.", samples) : "The outputs agree.";
    case Standing::kDiffer:
      if (differing == 0 && !report.location) return "The outputs are far off, although rounding explains that.";
      return fmt::format("The outputs differ{}.", where);
    case Standing::kWrongNode:
      return differing > 0 ? fmt::format("The outputs differ{}.", where) : "The outputs agree, but a node is wrong.";
    case Standing::kDrift:
      if (report.fragility)
        return "The model cannot bear the runner's precision, although each kernel is right for it.";
      return fmt::format("The outputs differ{} by accumulated drift.", where);
    case Standing::kRunnerFails: return "The runner fails, and the reference does not.";
    case Standing::kReferenceFails: return "Only the reference fails, which says nothing against the runner.";
    case Standing::kBothFail: return "The runner and the reference both fail.";
    case Standing::kOutOfBudget:
      return fmt::format("{}The time ran out with the question open; give a larger --max-time.",
                         differing > 0 ? "The outputs differ. " : "");
    case Standing::kUndecided:
    case Standing::kTooCostly: return report.statement;
  }
  std::unreachable();
}

/// Follows "raises an error while loading".
std::string name_samples(const std::vector<std::string>& numbers, size_t samples) {
  if (samples == 1) return "";
  if (numbers.size() == samples) return fmt::format(", on all {} samples", samples);
  return fmt::format(", on sample{} {}", numbers.size() == 1 ? "" : "s", list_of(numbers));
}

struct DistinctFailure {
  std::string what;
  std::string message;
  std::vector<std::string> samples;

  bool operator==(const DistinctFailure&) const = default;
};

/// A model that does not load fails alike on every sample, which is worth telling once.
std::vector<DistinctFailure> distinct_failures(const CompareReport& report,
                                               std::optional<Failure> CompareReport::Sample::* side) {
  std::vector<DistinctFailure> distinct;
  for (size_t i = 0; i < report.samples.size(); ++i) {
    const std::optional<Failure>& failure = report.samples[i].*side;
    if (!failure) continue;
    const std::string what = describe(*failure);
    auto same = std::ranges::find_if(
        distinct, [&](const DistinctFailure& one) { return one.what == what && one.message == failure->message; });
    if (same == distinct.end()) same = distinct.insert(same, {what, failure->message});
    same->samples.push_back(std::to_string(i));
  }
  return distinct;
}

void add_failures(const CompareReport& report, std::vector<std::string>& findings) {
  const auto of_runner = distinct_failures(report, &CompareReport::Sample::failure);
  const auto of_reference = distinct_failures(report, &CompareReport::Sample::reference_failure);
  const auto add = [&](const std::string& runner, const DistinctFailure& failure) {
    findings.push_back(fmt::format("{} {}{}{}", runner, failure.what,
                                   name_samples(failure.samples, report.samples.size()),
                                   failure.message.empty() ? "." : ": " + failure.message));
  };
  for (const DistinctFailure& failure : of_runner) add(report.runner, failure);
  if (!of_runner.empty() && of_reference == of_runner) {
    findings.push_back(report.reference + " fails in the same way.");
  } else {
    for (const DistinctFailure& failure : of_reference) add(report.reference, failure);
  }
}

void add_culprit(const Location& location, size_t first, std::vector<std::string>& findings) {
  findings.push_back(fmt::format("The first node that goes wrong is {}.", name_of(location.nodes[first])));
  if (!location.several_nodes) return;
  std::vector<std::string> members;
  members.reserve(location.group.size());
  for (const size_t member : location.group) members.push_back(name_of(location.nodes[member]));
  findings.push_back(
      "It is right by itself, so several nodes are involved" +
      (members.empty() ? ", and more than a few. `biopsy reduce` can find them." : ": " + list_of(members) + "."));
}

void add_overflows(const Location& location, std::vector<std::string>& findings) {
  constexpr size_t kMostNamed = 4;
  std::vector<std::string> names;
  for (const Row& node : location.nodes) {
    if (node.float16_overflow) names.push_back(name_of(node));
  }
  if (names.empty()) return;
  findings.push_back(
      fmt::format("Values leave float16's range in {}: {}. They need float32; in float16, a CPU may hide the overflow.",
                  count_of(names.size(), "node"), list_of(names, kMostNamed)));
}

void add_location(const CompareReport& report, const Location& location, std::vector<std::string>& findings) {
  const auto measured = std::ranges::count_if(location.nodes, [](const Row& node) { return node.own || node.failure; });
  if (location.first) {
    add_culprit(location, *location.first, findings);
  } else if (report.verdict == Standing::kDrift) {
    findings.emplace_back("Each node is within its tolerance, and no small group of nodes explains the difference.");
    if (report.fragility) findings.append_range(describe(*report.fragility));
  } else if (report.verdict == Standing::kAgree || report.verdict == Standing::kTooCostly) {
    findings.emplace_back("No node is past its tolerance.");
  } else if (!report.out_of_budget && report.verdict != Standing::kUndecided) {
    findings.emplace_back("No node and no prefix of the graph shows it. It may be random, or need the file as it is.");
  }
  findings.append_range(location.remarks);
  add_overflows(location, findings);
  if (measured < std::ssize(location.nodes)) {
    findings.push_back(fmt::format("{} of {} could not be measured alone; each has a note that says why.",
                                   std::ssize(location.nodes) - measured, count_of(location.nodes.size(), "node")));
  }
  if (report.samples.size() > 1) {
    findings.push_back(fmt::format("The nodes were measured on sample {}, which is furthest off.", location.sample));
  }
}

std::string tolerance_text(const CompareReport& report) {
  const auto& [rtol, atol, peak, steps] = report.tolerance;
  if (report.measures_noise) return fmt::format("{:g} x |expected| + each number's measured noise", rtol);
  if (atol == 0 && peak == 0 && steps == 0) return fmt::format("{:g} x |expected|", rtol);
  return fmt::format("{:g} + {:g} x |expected|{}{}", atol, rtol,
                     peak > 0 ? fmt::format(" + {:.3g} x max|expected|", peak) : "",
                     steps > 0 ? fmt::format("; {:g} step{} where quantised", steps, steps == 1 ? "" : "s") : "");
}

/// A terminal gets the nodes that stand out, then those with the largest errors of their own, in running order.
void keep_most_telling(Table& table, const Location& location) {
  constexpr size_t kMostRows = 20;
  if (table.rows.size() <= kMostRows) return;
  std::vector<size_t> chosen(table.rows.size());
  for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = i;
  const auto weight = [&](size_t i) {
    const std::optional<Deviation>& own = location.nodes[i].own;
    return std::tuple(location.first == i, table.rows[i]["flagged"].get<bool>(), location.nodes[i].float16_overflow,
                      own ? own->tolerance_used : 0);
  };
  std::ranges::stable_sort(chosen, std::greater(), weight);
  chosen.resize(kMostRows);
  std::erase_if(chosen, [&](size_t i) { return weight(i) == std::tuple(false, false, false, 0.0); });
  std::ranges::sort(chosen);
  table.title =
      fmt::format("{} of {} nodes, by their own error (--html and --csv have all)", chosen.size(), table.rows.size());
  table.rows = json_of(node_rows(location, chosen));
}

void keep_worst_samples(Table& table, const std::vector<CompareReport::Sample>& samples) {
  std::vector<OutputRow> worst;
  for (const OutputRow& row : output_rows(samples)) {
    const auto same = std::ranges::find(worst, row.output.name, [](const OutputRow& one) { return one.output.name; });
    if (same == worst.end()) {
      worst.push_back(row);
    } else if (row.output.deviation.tolerance_used > same->output.deviation.tolerance_used) {
      *same = row;
    }
  }
  table.title = fmt::format("Outputs, each on its worst of {} samples (--html and --csv have all)", samples.size());
  table.rows = json_of(worst);
}

}  // namespace

Page with_later_run(const CompareReport& report, Page page) {
  const CompareReport::LaterRun& later = *report.later_run;
  if (later.result.failure && !later.result.failure->message.empty())
    page.findings.push_back(later.result.failure->message);
  Table table = output_table({.samples = {later.result}});
  table.name = "later_outputs";
  table.title = fmt::format("Outputs of run {}", later.run + 1);
  if (!table.rows.empty()) page.tables.push_back(std::move(table));
  if (report.location && report.location->first) add_culprit(*report.location, *report.location->first, page.findings);
  page.findings.emplace_back("`biopsy repro` cuts it down, with the runs that it needs.");
  return page;
}

Page page_of(const CompareReport& report) {
  const std::string other = report.other.empty() ? "" : report.other + " on ";
  Page page = {.title = "biopsy compare: " + Path(report.model).filename().string(),
               .negative = report.verdict != Standing::kAgree,
               .findings = {headline(report)},
               .facts = {{"Runner", fmt::format("{} ({})", report.runner, report.runtime)},
                         {"Reference", fmt::format("{}{} ({})", other, report.reference, report.reference_runtime)},
                         {"Tolerance", tolerance_text(report)}},
               .warnings = report.warnings,
               .tables = {output_table(report)}};
  if (report.precision.is_reduced()) page.facts.emplace_back("Precision", report.precision.statement);
  if (!report.placement.empty()) page.facts.emplace_back("Placement", describe(report.placement));
  if (!report.costs.empty()) page.facts.emplace_back("Cost", list_costs(report.costs));
  page.findings.append_range(describe_changes(report.costs));
  page.findings.append_range(describe_kernels(report.kernels));
  if (report.cost_hint) page.findings.append_range(describe(*report.cost_hint));
  if (!report.kernels.empty()) page.tables.push_back(kernel_table(report.kernels));
  for (const Gate& gate : report.gates) {
    if (!std::isnan(gate.reached)) page.findings.push_back(to_text(gate));
  }
  add_failures(report, page.findings);
  if (std::string line = describe(report.coverage); !line.empty()) page.findings.push_back(std::move(line));
  page.findings.append_range(describe_unwitnessed(report.coverage));
  if (report.later_run) return with_later_run(report, std::move(page));
  if (!report.figures.empty()) page.tables.push_back(figures_table(report.figures));
  if (report.ranking) {
    page.findings.append_range(findings_of(*report.ranking));
    page.tables.push_back(segments_table(*report.ranking));
    page.chart = {Chart::Kind::kHarmAlongModel, "Harm along the model: SQNR in dB with one segment converted"};
  } else if (report.location) {
    add_location(report, *report.location, page.findings);
    page.tables.push_back(node_table(*report.location));
    page.chart = {Chart::Kind::kErrorAlongGraph, "Error along the graph, in multiples of the tolerance"};
  } else if (report.other.empty() &&
             (report.verdict == Standing::kDiffer || report.verdict == Standing::kRunnerFails)) {
    page.findings.emplace_back("--locate finds the node.");
  } else if (report.verdict == Standing::kDiffer) {
    page.findings.emplace_back("--locate finds the layer.");
  }
  return page;
}

std::string to_text(const CompareReport& report) {
  Page page = page_of(report);
  if (report.location) keep_most_telling(page.tables.back(), *report.location);
  if (report.ranking) page.tables.back() = worst_table(*report.ranking);
  constexpr ptrdiff_t kMostRows = 8;
  if (std::ssize(report.kernels) > kMostRows) {
    Table& table = page.tables[1];
    table.title += fmt::format(" (the first {} of {}; --html and --csv have all)", kMostRows, table.rows.size());
    table.rows.erase(table.rows.begin() + kMostRows, table.rows.end());
  }
  if (report.samples.size() > 1 && std::ssize(page.tables.front().rows) > kMostRows) {
    keep_worst_samples(page.tables.front(), report.samples);
    if (!report.figures.empty()) page.tables.erase(page.tables.begin());  // Those sum the samples up.
  }
  for (const Path& file : report.files) page.findings.push_back(fmt::format("Wrote {}.", file.string()));
  return to_text(page);
}

Record record_of(const decltype(CompareReport::tolerance)& tolerance) {
  const auto& [rtol, atol, peak, steps] = tolerance;
  return {"Tolerance(Row)", {{"rtol", rtol}, {"atol", atol}, {"peak", peak}, {"steps", steps}}};
}

Record record_of(const CompareReport::Sample& sample) {
  return {"ComparedSample", {{"failure", sample.failure}, {"reference_failure", sample.reference_failure}}};
}

Record record_of(const CompareReport::LaterRun& later) {
  return {"LaterRun(Row)", {{"run", later.run}, {"sample", later.sample}, {"failure", later.result.failure}}};
}

Record record_of(const Location& location) {
  return {"Location",
          {{"located_sample", location.sample},
           {"several_nodes", location.several_nodes},
           {"group", node_rows(location, location.group)}}};
}

Record record_of(const SegmentRanking& ranking) {
  const std::vector<RankedSegment> rows = in_running_order(ranking);
  return {"Ranking",
          {{"segments", rows},
           {"first_wrong", ranking.first_wrong.transform([&](size_t position) { return rows[position]; })},
           {"worst", worst_first(ranking), "The same, with the most harmful first."},
           {"matching", by_key(ranking.matching)}}};
}

Record record_of(const CompareReport& report) {
  constexpr std::array kVerdicts = {"agree",           "differ",    "wrong_node",    "drift",     "runner_fails",
                                    "reference_fails", "both_fail", "out_of_budget", "undecided", "too_costly"};
  const Location location = report.location.value_or(Location());
  const CompareReport::LaterRun later = report.later_run.value_or(CompareReport::LaterRun());
  return {"Comparison",
          {{"version", kJsonVersion},
           {"verdict", kVerdicts[std::to_underlying(report.verdict)]},
           {"findings", page_of(report).findings},
           {"runner", report.runner},
           {"runtime", report.runtime},
           {"reference", report.reference},
           {"reference_runtime", report.reference_runtime},
           {"tolerance", report.tolerance},
           {"measures_noise", report.measures_noise},
           {"out_of_budget", report.out_of_budget},
           {"coverage", report.coverage},
           {"samples", report.samples},
           {"warnings", report.warnings},
           {"files", report.files},
           {"placement", report.placement},
           {"precision", report.precision},
           {"fragility", report.fragility, "For drift on a device of reduced precision."},
           {"costs", report.costs},
           {"failure", report.failure, "The cost that is past its ratio."},
           {"cost_hint", report.cost_hint, "A cost that is far above the reference's."},
           {"kernels", unless_empty(report.kernels)},
           {"later_run", report.later_run},
           {"first", location.first.transform([&](size_t position) { return node_row(location, position); })},
           Omissible{report.location},
           {"outputs", output_rows(report.samples)},
           {"later_outputs", unless_empty(output_rows({later.result}))},
           {"figures", unless_empty(report.figures)},
           {"gates", unless_empty(report.gates)},
           {"nodes", only_if(report.location && !report.later_run, node_rows(location))},
           Omissible{report.ranking}}};
}

}  // namespace biopsy
