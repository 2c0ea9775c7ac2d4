#include "biopsy/compare.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "exec/failure.h"
#include "exec/placement.h"
#include "report/common.h"
#include "report/conversion.h"
#include "report/page.h"
#include "report/render.h"

namespace biopsy {
namespace {

using Standing = CompareReport::Verdict;
using Location = CompareReport::Location;
using Row = CompareReport::Node;
using enum Column::Kind;

Json json_of(const Deviation& deviation) {
  return {{"type", deviation.type},
          {"reference_type", deviation.reference_type},
          {"unit", deviation.in_steps ? "steps" : ""},
          {"count", deviation.count},
          {"wrong", deviation.wrong},
          {"max_absolute", deviation.max_absolute},
          {"max_relative", deviation.max_relative},
          {"tolerance_used", deviation.tolerance_used},
          {"sqnr_db", deviation.sqnr_db},
          {"cosine", deviation.cosine},
          {"nans", deviation.nans},
          {"infinities", deviation.infinities},
          {"reference_nans", deviation.reference_nans},
          {"reference_infinities", deviation.reference_infinities}};
}

template <typename T>
Json json_or_null(const std::optional<T>& value) {
  return value ? json_of(*value) : Json();
}

Json node_row(const Location& location, size_t position) {
  const Row& node = location.nodes[position];
  const bool in_group = std::ranges::contains(location.group, position);
  const bool is_first = location.first == position;
  const bool is_wrong = node.own && node.own->wrong > 0;
  const char* const lesser_role = in_group ? "in group" : (is_wrong ? "wrong" : "");
  return {{"region", node.region},
          {"index", node.index},
          {"op", node.op},
          {"node", node.name},
          {"text", node.text},
          {"status", is_first ? "first" : lesser_role},
          {"flagged", is_first || in_group || is_wrong || node.failure},
          {"own", json_or_null(node.own)},
          {"accumulated", json_or_null(node.accumulated)},
          {"failure", json_or_null(node.failure)},
          {"note", node.note},
          {"float16_overflow", node.float16_overflow}};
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
  for (size_t sample = 0; sample < report.samples.size(); ++sample) {
    for (const auto& [name, deviation] : report.samples[sample].outputs) {
      Json row = {{"sample", sample}, {"name", name}, {"flagged", deviation.wrong > 0}};
      row.update(json_of(deviation));
      table.rows.push_back(std::move(row));
    }
  }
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
  for (size_t i = 0; i < location.nodes.size(); ++i) table.rows.push_back(node_row(location, i));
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
  switch (report.verdict) {
    case Standing::kAgree:
      return samples > 1 ? fmt::format("The outputs agree on all {} samples.", samples) : "The outputs agree.";
    case Standing::kDiffer: return fmt::format("The outputs differ{}.", where);
    case Standing::kWrongNode:
      return differing > 0 ? fmt::format("The outputs differ{}.", where) : "The outputs agree, but a node is wrong.";
    case Standing::kDrift: return fmt::format("The outputs differ{} by accumulated drift.", where);
    case Standing::kRunnerFails: return "The runner fails, and the reference does not.";
    case Standing::kReferenceFails: return "Only the reference fails, which says nothing against the runner.";
    case Standing::kBothFail: return "The runner and the reference both fail.";
    case Standing::kOutOfBudget:
      return fmt::format("{}The time ran out with the question open; give a larger --max-time.",
                         differing > 0 ? "The outputs differ. " : "");
    case Standing::kUndecided: return report.statement;
  }
  std::unreachable();
}

void add_failures(const CompareReport& report, std::vector<std::string>& findings) {
  for (size_t i = 0; i < report.samples.size(); ++i) {
    const auto add = [&](const std::string& runner, const std::optional<Failure>& failure) {
      if (!failure) return;
      findings.push_back(fmt::format("{} {}{}{}", runner, describe(*failure),
                                     report.samples.size() > 1 ? fmt::format(" sample {}", i) : "",
                                     failure->message.empty() ? "." : ": " + failure->message));
    };
    add(report.runner, report.samples[i].failure);
    add(report.reference, report.samples[i].reference_failure);
  }
}

void add_culprit(const Location& location, size_t first, std::vector<std::string>& findings) {
  findings.push_back(fmt::format("The first node that goes wrong is {}.", name_of(location.nodes[first])));
  if (!location.several_nodes) return;
  std::vector<std::string> members;
  members.reserve(location.group.size());
  for (const size_t member : location.group) members.push_back(name_of(location.nodes[member]));
  findings.push_back("It is right by itself, so several nodes are involved" +
                     (members.empty() ? ", and more than a few. `biopsy reduce` can find them."
                                      : ", as in a wrong fusion: " + list_of(members) + "."));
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
  } else if (report.verdict == Standing::kAgree) {
    findings.emplace_back("No node is past its tolerance.");
  } else if (!report.out_of_budget) {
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
  table.rows.clear();
  for (const size_t i : chosen) table.rows.push_back(node_row(location, i));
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
  if (!report.placement.empty()) page.facts.emplace_back("Placement", describe(report.placement));
  add_failures(report, page.findings);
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
  }
  return page;
}

std::string to_text(const CompareReport& report) {
  Page page = page_of(report);
  if (report.location) keep_most_telling(page.tables.back(), *report.location);
  if (report.ranking) page.tables.back() = worst_table(*report.ranking);
  // The figures sum up many samples of two models.
  constexpr size_t kMostOutputRows = 8;
  if (!report.figures.empty() && report.samples.size() > 1 && page.tables.front().rows.size() > kMostOutputRows) {
    page.tables.erase(page.tables.begin());
  }
  for (const Path& file : report.files) page.findings.push_back(fmt::format("Wrote {}.", file.string()));
  return to_text(page);
}

std::string to_json(const CompareReport& report) {
  constexpr std::array kVerdicts = {"agree",           "differ",    "wrong_node",    "drift",    "runner_fails",
                                    "reference_fails", "both_fail", "out_of_budget", "undecided"};
  const auto& [rtol, atol, peak, steps] = report.tolerance;
  const Page page = page_of(report);
  Json json = {{"version", kJsonVersion},
               {"verdict", kVerdicts[std::to_underlying(report.verdict)]},
               {"findings", page.findings},
               {"runner", report.runner},
               {"runtime", report.runtime},
               {"reference", report.reference},
               {"reference_runtime", report.reference_runtime},
               {"tolerance", {{"rtol", rtol}, {"atol", atol}, {"peak", peak}, {"steps", steps}}},
               {"measures_noise", report.measures_noise},
               {"out_of_budget", report.out_of_budget},
               {"samples", Json::array()},
               {"warnings", report.warnings},
               {"files", report.files},
               {"placement", json_of(report.placement)},
               {"later_run", Json()},
               {"first", Json()}};
  if (const auto& later = report.later_run) {
    json["later_run"] = {
        {"run", later->run}, {"sample", later->sample}, {"failure", json_or_null(later->result.failure)}};
  }
  for (const CompareReport::Sample& sample : report.samples) {
    json["samples"].push_back(
        {{"failure", json_or_null(sample.failure)}, {"reference_failure", json_or_null(sample.reference_failure)}});
  }
  if (const std::optional<Location>& location = report.location) {
    if (location->first) json["first"] = node_row(*location, *location->first);
    json.update({{"located_sample", location->sample}, {"several_nodes", location->several_nodes}});
    json["group"] = Json::array();
    for (const size_t member : location->group) json["group"].push_back(node_row(*location, member));
  }
  for (const Table& table : page.tables) json[table.name] = table.rows;
  if (const std::optional<SegmentRanking>& ranking = report.ranking) {
    json["worst"] = Json::array();
    for (const size_t position : ranking->worst) json["worst"].push_back(page.tables.back().rows[position]);
    json["matching"] = json_of(ranking->matching);
  }
  return dump(json);
}

}  // namespace biopsy
