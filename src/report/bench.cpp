#include "biopsy/bench.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/staging.h"
#include "base/text.h"
#include "exec/failure.h"
#include "report/common.h"
#include "report/page.h"
#include "report/render.h"

namespace biopsy {
namespace {

using Piece = BenchReport::Piece;
using enum Column::Kind;

Json or_null(std::optional<double> number) { return number ? Json(*number) : Json(); }

Json json_of(const Timing& timing) {
  if (timing.failure) return {{"failure", json_of(*timing.failure)}};
  return {{"failure", Json()},
          {"load_seconds", timing.load_seconds},
          {"first_seconds", timing.first_seconds},
          {"median_seconds", timing.median_seconds},
          {"p10_seconds", timing.p10_seconds},
          {"p90_seconds", timing.p90_seconds},
          {"runs", timing.runs}};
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
                  {"runs", "runs", kInteger}}};
  if (report.samples.size() > 1) table.columns.insert(table.columns.begin(), {"sample", "sample", kInteger});
  if (!report.reference.empty()) table.columns.push_back({"ratio", "ratio"});
  for (size_t i = 0; i < report.samples.size(); ++i) {
    const auto add = [&](const std::string& runner, const Timing& timing, std::optional<double> ratio) {
      Json row = {
          {"sample", i}, {"runner", runner}, {"flagged", timing.failure.has_value()}, {"ratio", or_null(ratio)}};
      row.update(json_of(timing));
      table.rows.push_back(std::move(row));
    };
    const Timings& sample = report.samples[i];
    add(report.runner, sample.runner, sample.ratio());
    if (sample.reference) add(report.reference, *sample.reference, std::nullopt);
  }
  return table;
}

std::string note_on(const Piece& piece) {
  if (!piece.timings) return piece.note;
  const auto& [runner, reference] = *piece.timings;
  const auto with_cause = [](const Failure& failure) {
    return describe(failure) +
           (failure.message.empty() ? "" : ": " + failure.message.substr(0, failure.message.find('\n')));
  };
  if (runner.failure) return with_cause(*runner.failure);
  return reference && reference->failure ? "the reference " + with_cause(*reference->failure) : "";
}

Json piece_row(const Piece& piece, double all_seconds) {
  Json row = {{"op", piece.op},         {"file", piece.file},         {"count", piece.count()},
              {"inputs", piece.inputs}, {"recorded", piece.recorded}, {"flagged", !piece.ran() || piece.is_slower()}};
  if (piece.ran()) {
    row.update({{"own_seconds", piece.own_seconds()},
                {"total_seconds", piece.total_seconds()},
                {"percent", all_seconds > 0 ? 100 * piece.total_seconds() / all_seconds : 0}});
  }
  if (piece.timings) row.update(json_of(piece.timings->runner));
  if (piece.timings && piece.timings->reference) {
    row.update({{"ratio", or_null(piece.timings->ratio())},
                {"lost_seconds", or_null(piece.lost_seconds())},
                {"reference", json_of(*piece.timings->reference)}});
  }
  row.update(
      {{"note", note_on(piece)}, {"nodes", piece.nodes}, {"fused", piece.groups.empty() ? 1 : piece.groups[0].size()}});
  return row;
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
  if (!report.reference.empty()) {
    table.title = "Pieces: those slower than the reference, then by time x count";
    table.columns.insert(
        table.columns.end(),
        {{"reference.median_seconds", "reference", kSeconds}, {"ratio", "ratio"}, {"lost_seconds", "lost", kSeconds}});
  }
  table.columns.push_back({"note", "note", kText});
  double all_seconds = 0;
  for (const Piece& piece : report.pieces) all_seconds += piece.total_seconds();
  for (const Piece& piece : report.pieces) table.rows.push_back(piece_row(piece, all_seconds));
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
      const auto against = [](double ratio) { return fmt::format(", {:.3g} times the reference's time", ratio); };
      findings.push_back(fmt::format("{}{} takes {} per run{}.", lead, report.runner,
                                     format_seconds(sample.runner.median_seconds),
                                     sample.ratio().transform(against).value_or("")));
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

std::string to_json(const BenchReport& report) {
  const Page page = page_of(report);
  Json json = {{"version", kJsonVersion},       {"findings", page.findings},
               {"runner", report.runner},       {"runtime", report.runtime},
               {"reference", report.reference}, {"reference_runtime", report.reference_runtime},
               {"warnings", report.warnings},   {"files", report.files}};
  if (!report.pieces.empty()) {
    json.update({{"knows_fusions", report.knows_fusions},
                 {"call_seconds", or_null(report.call_seconds)},
                 {"sum_seconds", report.sum_seconds},
                 {"sum_less_calls_seconds", report.sum_less_calls_seconds},
                 {"sum_over_whole", or_null(sum_over_whole(report))}});
  }
  for (const Table& table : page.tables) json[table.name] = table.rows;
  return dump(json);
}

}  // namespace biopsy
