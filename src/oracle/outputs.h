// The judge's reading of outputs: which tolerance applies, and what is past it.
#pragma once

#include "oracle/judge.h"

namespace biopsy {

/// Enters the comparison with the oracle into `result`, or says what that needs. Noise is measured only where a
/// difference is in doubt, and no further than it takes to explain it.
std::optional<Need> compare_outputs(const Question& question, const Evidence& evidence, Judgement& result);

/// Whether the reference has recorded the case's outputs, and they leave no doubt. Only then is the comparison entered.
bool agrees_with_recording(const Question& question, const Evidence& evidence, Judgement& result);

/// Whether the outputs that have passed are as close to these, under the tolerance that was measured for them.
bool agrees_as_well(const Judgement& passed, const Arrays& expected);

/// The default for an oracle that compares no numbers.
Closeness closeness_of(const Question& question);

/// The arithmetic by which the question is judged. `flow` is that of its graph.
Arithmetic arithmetic_for(const Question& question, const Dataflow& flow);

/// Whether outputs that are within their tolerance on a device are of no use all the same. The tolerance grows with a
/// model's sensitivity, since it only asks whether the runtime is at fault.
bool is_past_precision(const Question& question, const Judgement& seen);

/// Whether the tolerance rests on noise, and is not fixed by the user or by quantisation.
bool measures_noise(const Arithmetic& arithmetic, const Closeness& closeness);

std::string mismatch_signature(Difference::Kind worst);

/// "values", "nonfinite" or "shape", for a judgement of different outputs.
std::string kind_of_mismatch(const Judgement& judgement);

}  // namespace biopsy
