// The judge's reading of outputs: which tolerance applies, and what is past it.
#pragma once

#include "oracle/judge.h"

namespace biopsy {

/// Enters the comparison with the reference into `result`, or says what that needs. Noise is measured only where a
/// difference is in doubt, and no further than it takes to explain it.
std::optional<Need> compare_outputs(const Case& subject, const Evidence& evidence, const Criterion& criterion,
                                    Judgement& result);

/// Whether the case's recorded values leave no doubt of the outputs. Only then is the comparison entered.
bool agrees_with_recording(const Case& subject, const Outcome& actual, const Criterion& criterion, Judgement& result);

/// The arithmetic by which the criterion judges the graph.
Arithmetic arithmetic_for(const Dataflow& flow, const Criterion& criterion);

/// Whether the tolerance is measured, and not fixed by the user or by quantisation.
bool measures_noise(const Arithmetic& arithmetic, const Criterion& criterion);

std::string mismatch_signature(Difference::Kind worst);

/// "values", "nonfinite" or "shape", for a judgement of different outputs.
std::string kind_of_mismatch(const Judgement& judgement);

}  // namespace biopsy
