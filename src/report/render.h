// Each command's report as text for a terminal, which ends with a newline, and as the record behind its JSON.
#pragma once

#include <string>

#include "base/record.h"

namespace biopsy {

struct AuditReport;
struct BenchReport;
struct BlameReport;
struct CaptureReport;
struct Cause;
struct CheckReport;
struct CompareReport;
struct ExplodeReport;
struct ExtractReport;
struct GlowScrambleReport;
struct MendReport;
struct ModelReport;
struct ReduceReport;
struct RunReport;
struct ScrambleReport;
struct ShaderReport;
struct UnscrambleReport;

std::string to_text(const AuditReport& report);
Record record_of(const AuditReport& report);

std::string to_text(const BenchReport& report);
Record record_of(const BenchReport& report);

std::string to_text(const BlameReport& report);
Record record_of(const BlameReport& report);
std::string to_text(const Cause& cause);

std::string to_text(const CaptureReport& report);
Record record_of(const CaptureReport& report);

std::string to_text(const CheckReport& report);
Record record_of(const CheckReport& report);

std::string to_text(const CompareReport& report);
Record record_of(const CompareReport& report);

std::string to_text(const ExplodeReport& report);
/// The manifest.
Record record_of(const ExplodeReport& report);

std::string to_text(const ExtractReport& report);
Record record_of(const ExtractReport& report);

std::string to_text(const GlowScrambleReport& report);
Record record_of(const GlowScrambleReport& report);

std::string to_text(const MendReport& report);
Record record_of(const MendReport& report);

std::string to_text(const ModelReport& report);
Record record_of(const ModelReport& report);

std::string to_text(const ReduceReport& report);
Record record_of(const ReduceReport& report);

std::string to_text(const RunReport& report);
Record record_of(const RunReport& report);

std::string to_text(const ScrambleReport& report);
Record record_of(const ScrambleReport& report);

std::string to_text(const ShaderReport& report);
Record record_of(const ShaderReport& report);

std::string to_text(const UnscrambleReport& report);
Record record_of(const UnscrambleReport& report);

/// The text of python/biopsy/results.py.
std::string python_results();

}  // namespace biopsy
