// Lines up the inputs and outputs of two models: by name where both have the same names, else by position.
#pragma once

#include "run/recording.h"

namespace biopsy {

/// For each of `ports`, the one among `other_ports` that goes with it. `kind` is "input" or "output".
std::vector<ValueId> counterparts(const Graph& graph, const std::vector<ValueId>& ports, const Graph& other,
                                  const std::vector<ValueId>& other_ports, std::string_view kind);

/// The same inputs for `other`, converted where it takes another precision or quantisation.
Recording inputs_for(const Graph& other, const Graph& graph, const Recording& inputs);

/// What `from` holds, in the precision and quantisation of `to`. Unchanged where either holds no real numbers.
Datum converted(const Datum& datum, const Value& from, const Value& to);

}  // namespace biopsy
