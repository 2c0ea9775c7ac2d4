#include "report/conversion.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace biopsy {
namespace {

using enum Column::Kind;

std::string name_of(const SegmentReport& segment) {
  constexpr size_t kMostNamed = 3;
  std::vector<std::string> names;
  names.reserve(segment.nodes.size());
  for (const std::string& node : segment.nodes) names.push_back(quote(node));
  return list_of(names, kMostNamed);
}

/// "Conv 'conv1', Relu 'relu'"
std::string list_nodes(const std::vector<std::string>& ops, const std::vector<std::string>& names,
                       const std::vector<int>& indices = {}) {
  constexpr size_t kMostNamed = 12;
  std::vector<std::string> items;
  items.reserve(ops.size());
  for (size_t i = 0; i < ops.size(); ++i) {
    items.push_back(
        fmt::format("{} {}{}", ops[i], quote(names[i]), indices.empty() ? "" : fmt::format(" (node {})", indices[i])));
  }
  return list_of(items, kMostNamed);
}

std::vector<std::string> describe_first_wrong(const SegmentReport& segment) {
  constexpr size_t kMostLines = 4;
  const std::string own =
      std::isinf(segment.own_sqnr_db) ? "another shape, or NaN or infinity" : format_decibels(segment.own_sqnr_db);
  std::vector<std::string> lines = {
      fmt::format("The first segment that is wrong by itself gives {} on the original's values.", own),
      "In the converted model: " +
          list_nodes(segment.converted_ops, segment.converted_nodes, segment.converted_indices),
      "In the original: " + list_nodes(segment.ops, segment.nodes)};
  if (!segment.modules.empty()) lines.push_back("Module: " + list_of(segment.modules));
  for (const std::string& source :
       segment.sources | std::views::reverse | std::views::take(kMostLines) | std::views::reverse) {
    lines.push_back("Source: " + source);
  }
  return lines;
}

/// The worst stands out, with those that come close to it while the bulk of the model does not.
bool stands_out(const SegmentRanking& ranking, size_t rank) {
  constexpr double kCloseDb = 6;
  const auto sqnr_at = [&](size_t place) { return ranking.segments[ranking.worst[place]].output_sqnr_db; };
  const double median = sqnr_at(ranking.worst.size() / 2);
  if (rank == 0) return !std::isnan(sqnr_at(0));
  return sqnr_at(rank) <= std::max(sqnr_at(0), 0.0) + kCloseDb && sqnr_at(rank) < median - kCloseDb;
}

Table ranked_table(std::string title) {
  Table table = segments_table("segments", std::move(title));
  table.columns.insert(table.columns.begin(), {"rank", "rank", kInteger});
  return table;
}

}  // namespace

Record record_of(const OutputFigures& figures) {
  return {"Figures(Row)",
          {{"name", figures.name},
           {"rows", figures.rows},
           {"sqnr_db", may_be_none(figures.sqnr_db)},
           {"cosine", may_be_none(figures.cosine)},
           {"least_cosine", may_be_none(figures.least_cosine)},
           {"top1_agreement", may_be_none(figures.top1_agreement)},
           {"top5_agreement", may_be_none(figures.top5_agreement)},
           {"kl_divergence", may_be_none(figures.kl_divergence)}}};
}

Record record_of(const SegmentReport& segment) {
  return {"Segment(Row)",
          {{"nodes", segment.nodes},
           {"converted_nodes", segment.converted_nodes},
           {"ops", segment.ops},
           {"output_sqnr_db", may_be_none(segment.output_sqnr_db)},
           {"own_sqnr_db", may_be_none(segment.own_sqnr_db)},
           {"extra_bytes", segment.extra_bytes},
           {"float16_overflow", segment.float16_overflow},
           {"cause", segment.cause},
           {"note", segment.note},
           {"setting", segment.setting},
           {"converted_ops", segment.converted_ops},
           {"converted_indices", segment.converted_indices},
           {"modules", segment.modules},
           {"sources", segment.sources}}};
}

Record record_of(const Gate& gate) {
  return {"Gate(Row)",
          {{"figure", gate.figure},
           {"output", gate.output},
           {"wanted", gate.wanted},
           {"reached", may_be_none(gate.reached)},
           {"met", gate.is_met()}}};
}

std::string to_text(const Gate& gate) {
  return fmt::format("--{} {:g} is {}: {} has {}.", gate.figure, gate.wanted, gate.is_met() ? "met" : "missed",
                     quote(gate.output),
                     gate.figure == "sqnr" ? format_decibels(gate.reached) : fmt::format("{:.6g}", gate.reached));
}

std::string describe_setting(const SegmentReport& segment) {
  return fmt::format(
      "The weights of {} share one scale, which causes most of its error. Converting with {} costs next to no space.",
      name_of(segment), segment.setting);
}

Record record_of(const RankedSegment& ranked) {
  return {"RankedSegment(Row)", {{"rank", ranked.rank}, {"flagged", ranked.stands_out}, record_of(ranked.segment)}};
}

std::vector<RankedSegment> worst_first(const SegmentRanking& ranking) {
  std::vector<RankedSegment> rows;
  rows.reserve(ranking.worst.size());
  for (size_t rank = 0; rank < ranking.worst.size(); ++rank)
    rows.push_back({rank + 1, stands_out(ranking, rank), ranking.segments[ranking.worst[rank]]});
  return rows;
}

std::vector<RankedSegment> in_running_order(const SegmentRanking& ranking) {
  std::vector<RankedSegment> rows = worst_first(ranking);
  std::ranges::sort(rows, {}, [&](const RankedSegment& row) { return ranking.worst[row.rank - 1]; });
  return rows;
}

std::vector<std::pair<std::string, uint64_t>> by_key(const MatchCounts& counts) {
  return {{"values", counts.values},
          {"by_name", counts.by_name},
          {"by_data", counts.by_data},
          {"unmatched", counts.values - counts.by_name - counts.by_data},
          {"exact_segments", counts.exact_segments},
          {"largest_segment", counts.largest_segment}};
}

Table figures_table(const std::vector<OutputFigures>& figures) {
  Table table = {"figures",
                 "Over all samples (cosine for embeddings; top-1, top-5 and KL for logits)",
                 {{"name", "output", kText},
                  {"rows", "rows", kInteger},
                  {"sqnr_db", "SQNR dB"},
                  {"cosine", "cosine", kCosine},
                  {"least_cosine", "least cosine", kCosine},
                  {"top1_agreement", "top-1"},
                  {"top5_agreement", "top-5"},
                  {"kl_divergence", "KL"}}};
  table.rows = json_of(figures);
  return table;
}

Table segments_table(std::string name, std::string title) {
  return {std::move(name),
          std::move(title),
          {{"nodes", "nodes", kText},
           {"output_sqnr_db", "outputs dB"},
           {"own_sqnr_db", "own dB"},
           {"extra_bytes", "extra bytes", kInteger},
           {"cause", "cause", kText}}};
}

Table segments_table(const SegmentRanking& ranking) {
  Table table = ranked_table("Segments");
  table.columns.insert(table.columns.begin() + 2, {{"ops", "operators", kText},
                                                   {"converted_nodes", "converted nodes", kText},
                                                   {"converted_ops", "converted operators", kText}});
  if (std::ranges::any_of(ranking.segments, [](const SegmentReport& segment) { return !segment.sources.empty(); })) {
    table.columns.insert(table.columns.end(), {{"modules", "module", kText}, {"sources", "source", kText}});
  }
  table.columns.push_back({"note", "note", kText});
  table.rows = json_of(in_running_order(ranking));
  return table;
}

Table worst_table(const SegmentRanking& ranking) {
  constexpr size_t kMostRows = 10;
  const size_t count = std::min(ranking.worst.size(), kMostRows);
  Table table = ranked_table(fmt::format("The worst {} of {}, by the outputs' SQNR when each alone is converted", count,
                                         count_of(ranking.worst.size(), "segment")));
  std::vector<RankedSegment> rows = worst_first(ranking);
  rows.resize(count);
  table.rows = json_of(rows);
  return table;
}

std::string format_decibels(double sqnr_db) { return fmt::format("{:.1f} dB", sqnr_db); }

std::string to_text(const MatchCounts& counts) {
  const uint64_t matched = counts.by_name + counts.by_data;
  std::string text = fmt::format("Matched {} of the original's {}: {} by name and {} by data.", matched,
                                 count_of(counts.values, "activation"), counts.by_name, counts.by_data);
  if (matched == counts.values) return text;
  text += fmt::format(" The other {} could not be matched", counts.values - matched);
  if (counts.largest_segment <= 1) return text + ".";
  return text + fmt::format(", so a segment has up to {} nodes.", counts.largest_segment);
}

std::vector<std::string> findings_of(const SegmentRanking& ranking) {
  std::vector<std::string> findings;
  if (ranking.worst.empty() && ranking.matching.exact_segments > 0) findings.emplace_back("No segment has an error.");
  if (ranking.first_wrong) findings.append_range(describe_first_wrong(ranking.segments[*ranking.first_wrong]));
  if (!ranking.worst.empty() && stands_out(ranking, 0)) {
    const SegmentReport& worst = ranking.segments[ranking.worst[0]];
    findings.push_back(fmt::format("The most harmful segment is {}: converted alone, it leaves the outputs {}.",
                                   name_of(worst), format_decibels(worst.output_sqnr_db)));
    if (!worst.cause.empty()) findings.push_back(fmt::format("The likely cause: {}.", worst.note));
    if (!worst.setting.empty()) findings.push_back(describe_setting(worst));
  }
  const auto overflows = std::ranges::count_if(ranking.segments, &SegmentReport::float16_overflow);
  if (overflows > 0) {
    findings.push_back(
        fmt::format("float16 overflows in {}. A CPU that computes in float32 hides that from the outputs.",
                    count_of(overflows, "segment")));
  }
  const auto is_unmeasured = [](const SegmentReport& segment) { return std::isnan(segment.output_sqnr_db); };
  if (const auto unmeasured = std::ranges::count_if(ranking.segments, is_unmeasured); unmeasured > 0) {
    findings.push_back(
        fmt::format("{} could not be measured; each has a note that says why.", count_of(unmeasured, "segment")));
  }
  findings.push_back(to_text(ranking.matching));
  if (!ranking.worst.empty() && !ranking.is_across_formats)
    findings.emplace_back("`biopsy mend` takes the worst from the original.");
  return findings;
}

}  // namespace biopsy
