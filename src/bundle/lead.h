// The start of a REPORT.md: a title for a tracker, the cause, the workaround and the affected releases.
#pragma once

#include <string>
#include <vector>

#include "biopsy/cause.h"
#include "biopsy/common.h"
#include "graph/graph.h"

namespace biopsy {

/// The operators of all regions, without constants, in the file's order.
std::vector<std::string> operators_of(const Graph& graph);

/// "onnxruntime 1.26.0: wrong outputs from Transpose + Gemm". It holds nothing that Markdown would act on.
std::string title_of(const std::string& runtime, const Failure& failure, const std::vector<std::string>& operators);

/// The title, with the optimiser if one is to blame.
std::string headline(const std::string& title, const Cause& cause);

std::string cause_section(const std::string& title, const Cause& cause);
/// `runtime` is the one on which the failure was seen; empty for a check command.
std::string releases_section(const std::string& runtime, const std::optional<Releases>& releases,
                             const std::string& reference_runtime = "");

/// Indentation makes a code block that no content can end early.
std::string code_block(std::string_view text);

}  // namespace biopsy
