// The parts that the reports of `compare` and `mend` share.
#pragma once

#include "biopsy/conversion.h"
#include "report/page.h"

namespace biopsy {

Json json_of(const OutputFigures& figures);
Json json_of(const SegmentReport& segment);
Json json_of(const MatchCounts& counts);

Table figures_table(const std::vector<OutputFigures>& figures);
/// Without rows.
Table segments_table(std::string name, std::string title);
/// In running order.
Table segments_table(const SegmentRanking& ranking);
/// As many of the worst as suit a terminal.
Table worst_table(const SegmentRanking& ranking);

/// "21.5 dB"
std::string format_decibels(double sqnr_db);
/// How much could be matched.
std::string to_text(const MatchCounts& counts);
std::vector<std::string> findings_of(const SegmentRanking& ranking);

}  // namespace biopsy
