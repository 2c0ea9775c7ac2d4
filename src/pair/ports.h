// Which input or output of a converted model goes with which of its original, and how their data is laid out.
#pragma once

#include "exec/case.h"
#include "graph/transposition.h"

namespace biopsy::conversion {

struct PortLink {
  ValueId converted = kNone;
  ValueId original = kNone;
  std::string name;
  std::string original_name;
  Axes axes;                    ///< Lead from the original's layout to the converted one's.
  bool is_layout_open = false;  ///< Equal sizes hide it, and the data has not told.
};

/// Equal names always go together. Within one format, the rest go by their types where those leave no choice, and else
/// by position, unless a name has shown that the two models differ in order. Across formats neither order nor layout
/// can be trusted, so what names and types leave open is for `settle_ports`. The graphs must outlive it.
class Ports {
 public:
  /// `given` are the user's, as "CONVERTED=ORIGINAL[:AXES]". Throws an `Error` where it would have to guess.
  Ports(const Graph& converted, const Graph& original, const std::vector<std::string>& given = {});

  Recording inputs_for_converted(const Recording& of_original) const;
  Recording inputs_for_original(const Recording& of_converted) const;
  /// An output of the converted model, in the original's layout and still in its own type.
  Datum rearranged(const PortLink& output, Datum datum) const;
  /// The same in the original's type too.
  Datum translated(const PortLink& output, const Datum& datum) const;

  /// Whether the conversion has changed the format or a layout, so that no inner value need keep its shape.
  bool is_foreign() const;

  const Graph& converted;
  const Graph& original;
  /// In the converted model's order. A port that the other model lacks has no link.
  std::vector<PortLink> inputs;
  std::vector<PortLink> outputs;
  /// Every way to pair all inputs, `inputs` first; at most `kMostPairings`.
  std::vector<std::vector<PortLink>> input_pairings;
  static constexpr size_t kMostPairings = 48;
  /// Every link that an output might have.
  std::vector<PortLink> output_options;
};

/// "'image'='x':0,2,3,1", as the user would give it.
std::string to_flag(const PortLink& link);

/// Throws the `Error` for ports that nothing tells apart. `kind` is "input" or "output".
[[noreturn]] void fail_as_ambiguous(const std::vector<PortLink>& options, std::string_view kind, std::string_view why);

/// For a value of the original as the converted model takes it: in its precision, quantisation or width of integers.
Datum retyped(const Datum& datum, const Value& from, const Value& to);

}  // namespace biopsy::conversion
