#include "biopsy/bench.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/staging.h"
#include "base/text.h"
#include "exec/failure.h"
#include "report/common.h"
#include "report/costs.h"
#include "report/page.h"
#include "report/render.h"

namespace biopsy {

Record record_of(const Timing& timing) {
  const bool ran = !timing.failure;
  return {"Timing(Row)",
          {{"failure", timing.failure},
           {"load_seconds", only_if(ran, timing.load_seconds)},
           {"first_seconds", only_if(ran, timing.first_seconds)},
           {"median_seconds", only_if(ran, timing.median_seconds)},
           {"p10_seconds", only_if(ran, timing.p10_seconds)},
           {"p90_seconds", only_if(ran, timing.p90_seconds)},
           {"peak_bytes", only_if(ran, timing.peak_bytes)},
           {"runs", only_if(ran, timing.runs)}}};
}

namespace {

using Piece = BenchReport::Piece;
using enum Column::Kind;

struct ModelRow {
  size_t sample = 0;
  std::string runner;
  Timing timing;
  std::optional<double> ratio;
};

Record record_of(const ModelRow& row) {
  return {"ModelRow(Row)",
          {{"sample", row.sample},
           {"runner", row.runner},
           {"flagged", row.timing.failure.has_value()},
           {"ratio", row.ratio},
           record_of(row.timing)}};
}

std::vector<ModelRow> model_rows(const BenchReport& report) {
  std::vector<ModelRow> rows;
  for (size_t i = 0; i < report.samples.size(); ++i) {
    const Timings& sample = report.samples[i];
    rows.push_back({i, report.runner, sample.runner, sample.ratio()});
    if (sample.reference) rows.push_back({i, report.reference, *sample.reference});
  }
  return rows;
}

Table model_table(const BenchReport& report) {
  Table table = {"model",
                 "Whole model",
                 {{"runner", "runner", kText},
                  {"load_seconds", "load", kSeconds},
                  {"first_seconds", "first run", kSeconds},
                  {"median_seconds", "median", kSeconds},
                  {"p10_seconds", "10%", kSeconds},
                  {"p90_seconds", "90%", kSeconds},
                  {"peak_bytes", "memory", kBytes},
                  {"runs", "runs", kInteger}}};
  if (report.samples.size() > 1) table.columns.insert(table.columns.begin(), {"sample", "sample", kInteger});
  if (!report.reference.empty()) table.columns.push_back({"ratio", "ratio"});
  table.rows = json_of(model_rows(report));
  return table;
}

std::string note_on(const Piece& piece) {
  if (!piece.timings) return piece.note;
  const auto& [runner, reference, costs] = *piece.timings;
  const auto with_cause = [](const Failure& failure) {
    return describe(failure) +
           (failure.message.empty() ? "" : ": " + failure.message.substr(0, failure.message.find('\n')));
  };
  if (runner.failure) return with_cause(*runner.failure);
  return reference && reference->failure ? "the reference " + with_cause(*reference->failure) : "";
}

struct PieceRow {
  Piece piece;
  double percent = 0;
};

Record record_of(const PieceRow& row) {
  const Piece& piece = row.piece;
  const Timings timings = piece.timings.value_or(Timings());
  const bool has_reference = timings.reference.has_value();
  return {"PieceRow(Row)",
          {{"op", piece.op},
           {"file", piece.file},
           {"count", piece.count()},
           {"inputs", piece.inputs},
           {"recorded", piece.recorded},
           {"flagged", !piece.ran() || piece.is_slower()},
           {"own_seconds", only_if(piece.ran(), piece.own_seconds())},
           {"total_seconds", only_if(piece.ran(), piece.total_seconds())},
           {"percent", only_if(piece.ran(), row.percent)},
           only_if(piece.timings.has_value(), timings.runner),
           {"ratio", only_if(has_reference, timings.ratio())},
           {"lost_seconds", only_if(has_reference, piece.lost_seconds())},
           {"reference", Omissible{timings.reference}},
           {"note", note_on(piece)},
           {"nodes", piece.nodes},
           {"fused", piece.groups.empty() ? 1 : piece.groups[0].size()}}};
}

std::vector<PieceRow> piece_rows(const BenchReport& report) {
  double all_seconds = 0;
  for (const Piece& piece : report.pieces) all_seconds += piece.total_seconds();
  std::vector<PieceRow> rows;
  rows.reserve(report.pieces.size());
  for (const Piece& piece : report.pieces)
    rows.push_back({piece, all_seconds > 0 ? 100 * piece.total_seconds() / all_seconds : 0});
  return rows;
}

Table piece_table(const BenchReport& report) {
  Table table = {"pieces",
                 "Pieces, by time x count",
                 {{"file", "piece", kText},
                  {"inputs", "inputs", kText},
                  {"fused", "nodes", kInteger},
                  {"count", "count", kInteger},
                  {"median_seconds", "median", kSeconds},
                  {"own_seconds", "less call", kSeconds},
                  {"total_seconds", "total", kSeconds},
                  {"percent", "%"}}};
  if (!report.pieces[0].is_written) table.columns[0] = {"op", "piece", kText};
  if (!report.reference.empty()) {
    table.title = "Pieces: those slower than the reference, then by time x count";
    table.columns.insert(
        table.columns.end(),
        {{"reference.median_seconds", "reference", kSeconds}, {"ratio", "ratio"}, {"lost_seconds", "lost", kSeconds}});
  }
  table.columns.push_back({"note", "note", kText});
  table.rows = json_of(piece_rows(report));
  return table;
}

void add_model_findings(const BenchReport& report, std::vector<std::string>& findings) {
  for (size_t i = 0; i < report.samples.size(); ++i) {
    const Timings& sample = report.samples[i];
    const std::string lead = report.samples.size() > 1 ? fmt::format("On sample {}, ", i) : "";
    const auto add_failure = [&](const std::string& runner, const Failure& failure) {
      findings.push_back(fmt::format("{}{} {}{}", lead, runner, describe(failure),
                                     failure.message.empty() ? "." : ": " + failure.message));
    };
    if (sample.runner.failure) {
      add_failure(report.runner, *sample.runner.failure);
    } else {
      findings.push_back(
          fmt::format("{}{} takes {} per run.", lead, report.runner, format_seconds(sample.runner.median_seconds)));
      findings.append_range(describe_changes(sample.costs));
    }
    if (sample.reference && sample.reference->failure) add_failure(report.reference, *sample.reference->failure);
  }
}

std::optional<double> sum_over_whole(const BenchReport& report) {
  if (report.samples.empty() || report.samples[0].runner.failure) return std::nullopt;
  return report.sum_less_calls_seconds / report.samples[0].runner.median_seconds;
}

void add_piece_findings(const BenchReport& report, std::vector<std::string>& findings) {
  const auto against = [](double ratio) { return fmt::format(", {:.3g} times the whole model", ratio); };
  const std::optional<double> share = sum_over_whole(report);
  findings.push_back(fmt::format("The pieces of the main region add up to {}{}.",
                                 format_seconds(report.sum_less_calls_seconds), share.transform(against).value_or("")));
  findings.push_back(report.call_seconds
                         ? fmt::format("A call overhead of {} is taken off each.", format_seconds(*report.call_seconds))
                         : "Each includes a call overhead, which is not known, as a model without nodes did not run.");
  constexpr double kClose = 0.25;
  if (share && std::abs(*share - 1) > kClose) {
    findings.push_back(fmt::format(
        "That is more than 25% off, so take the ranking as a hint: {}.",
        *share < 1             ? "alone, a piece finds its weights in the cache, and no time passes between nodes"
        : report.knows_fusions ? "alone, a piece converts its own layout, allocates its outputs and wakes the threads"
                               : "it is not known which nodes the runtime fuses, so each was timed alone"));
  }
  if (const auto failed = std::ranges::count(report.pieces, false, &Piece::ran); failed > 0) {
    findings.push_back(fmt::format("{} of {} did not run.", failed, count_of(report.pieces.size(), "piece")));
  }
}

}  // namespace

Page page_of(const BenchReport& report) {
  Page page = {.title = "biopsy bench: " + without_trailing_slash(report.model).filename().string(),
               .negative = report.failed(),
               .warnings = report.warnings,
               .tables = {model_table(report)}};
  if (!report.runner.empty()) page.facts.emplace_back("Runner", fmt::format("{} ({})", report.runner, report.runtime));
  if (!report.reference.empty()) {
    page.facts.emplace_back("Reference", fmt::format("{} ({})", report.reference, report.reference_runtime));
  }
  add_model_findings(report, page.findings);
  if (!report.pieces.empty()) {
    add_piece_findings(report, page.findings);
    page.tables.push_back(piece_table(report));
    page.chart = {Chart::Kind::kTimePerOperator, "Time per operator, over all its nodes"};
  }
  if (report.cost_hint) page.findings.append_range(describe(*report.cost_hint));
  if (page.findings.empty()) page.findings.emplace_back("The folder holds no pieces.");
  return page;
}

std::string to_text(const BenchReport& report) {
  constexpr ptrdiff_t kMostRows = 20;
  Page page = page_of(report);
  // Those that did not run come last, and are always shown.
  if (const auto ran = std::ranges::count_if(report.pieces, &Piece::ran); ran > kMostRows) {
    Table& table = page.tables.back();
    table.title += fmt::format(" (the first {} of {}; --html and --csv have all)", kMostRows, ran);
    table.rows.erase(table.rows.begin() + kMostRows, table.rows.begin() + ran);
  }
  for (const Path& file : report.files) page.findings.push_back(fmt::format("Wrote {}.", file.string()));
  return to_text(page);
}

Record record_of(const BenchReport& report) {
  const bool has_pieces = !report.pieces.empty();
  return {"Benchmark",
          {{"version", kJsonVersion},
           {"findings", page_of(report).findings},
           {"runner", report.runner},
           {"runtime", report.runtime},
           {"reference", report.reference},
           {"reference_runtime", report.reference_runtime},
           {"warnings", report.warnings},
           {"files", report.files},
           {"knows_fusions", only_if(has_pieces, report.knows_fusions)},
           {"call_seconds", only_if(has_pieces, report.call_seconds)},
           {"sum_seconds", only_if(has_pieces, report.sum_seconds)},
           {"sum_less_calls_seconds", only_if(has_pieces, report.sum_less_calls_seconds)},
           {"sum_over_whole", only_if(has_pieces, sum_over_whole(report))},
           {"costs", report.samples.empty() ? std::vector<CostComparison>{} : report.samples[0].costs,
            "Of the first sample."},
           {"cost_hint", report.cost_hint, "A cost that is far above the reference's."},
           {"model", model_rows(report)},
           {"pieces", unless_empty(piece_rows(report))}}};
}

}  // namespace biopsy
