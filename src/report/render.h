// Each command's report as text for a terminal and as a JSON document. Both end with a newline.
#pragma once

#include <string>

namespace biopsy {

struct AuditReport;
struct BenchReport;
struct BlameReport;
struct Cause;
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
std::string to_json(const AuditReport& report);

std::string to_text(const BenchReport& report);
std::string to_json(const BenchReport& report);

std::string to_text(const BlameReport& report);
std::string to_json(const BlameReport& report);
std::string to_text(const Cause& cause);

std::string to_text(const CompareReport& report);
std::string to_json(const CompareReport& report);

std::string to_text(const ExplodeReport& report);
/// The manifest.
std::string to_json(const ExplodeReport& report);

std::string to_text(const ExtractReport& report);
std::string to_json(const ExtractReport& report);

std::string to_text(const GlowScrambleReport& report);
std::string to_json(const GlowScrambleReport& report);

std::string to_text(const MendReport& report);
std::string to_json(const MendReport& report);

std::string to_text(const ModelReport& report);
std::string to_json(const ModelReport& report);

std::string to_text(const ReduceReport& report);
std::string to_json(const ReduceReport& report);

std::string to_text(const RunReport& report);
std::string to_json(const RunReport& report);

std::string to_text(const ScrambleReport& report);
std::string to_json(const ScrambleReport& report);

std::string to_text(const ShaderReport& report);
std::string to_json(const ShaderReport& report);

std::string to_text(const UnscrambleReport& report);
std::string to_json(const UnscrambleReport& report);

}  // namespace biopsy
