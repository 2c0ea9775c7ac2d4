// The parts that the reports of `compare` and `mend` share.
#pragma once

#include "base/record.h"
#include "biopsy/conversion.h"
#include "report/page.h"

namespace biopsy {

struct RankedSegment {
  size_t rank = 0;  ///< 1 for the most harmful.
  bool stands_out = false;
  SegmentReport segment;
};
std::vector<RankedSegment> worst_first(const SegmentRanking& ranking);
std::vector<RankedSegment> in_running_order(const SegmentRanking& ranking);

Record record_of(const OutputFigures& figures);
Record record_of(const SegmentReport& segment);
Record record_of(const RankedSegment& ranked);
/// A dict in Python, where a field called `values` would hide the method.
std::vector<std::pair<std::string, uint64_t>> by_key(const MatchCounts& counts);

Table figures_table(const std::vector<OutputFigures>& figures);
/// Without rows.
Table segments_table(std::string name, std::string title);
/// In running order.
Table segments_table(const SegmentRanking& ranking);
/// As many of the worst as suit a terminal.
Table worst_table(const SegmentRanking& ranking);

/// "21.5 dB"
Record record_of(const Gate& gate);
std::string to_text(const Gate& gate);
/// For a segment that has a `setting`.
std::string describe_setting(const SegmentReport& segment);

std::string format_decibels(double sqnr_db);
/// How much could be matched.
std::string to_text(const MatchCounts& counts);
std::vector<std::string> findings_of(const SegmentRanking& ranking);

}  // namespace biopsy
