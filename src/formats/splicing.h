// What a format has to add so that a model can take nodes from another. Not every format does.
#pragma once

#include <optional>
#include <string>

#include "graph/format.h"

namespace biopsy {

/// An operator that keeps the real numbers and changes how they are stored.
struct Recoding {
  ValueId from = kNone;
  ValueId to = kNone;
  /// Of the quantised end, where the format keeps them in operands.
  ValueId scale = kNone;
  ValueId zero_point = kNone;
};

class Splicing {
 public:
  virtual ~Splicing() = default;

  /// A node of `graph` that casts, quantises or dequantises, as the types of the two values demand.
  virtual Node recoding_node(const Graph& graph, const Recoding& recoding) const = 0;
  /// Why a node of `donor` would not mean the same in `host`, if it would not.
  virtual std::optional<std::string> obstacle(const Graph& donor, const Node& node, const Graph& host) const = 0;
  /// Keeps a runtime from quantising the restored nodes again by itself.
  virtual void shield_floats(Graph& /*graph*/) const {}
  /// The argument by which the format's usual converter is told to leave nodes alone.
  virtual std::string_view exclude_option(bool is_float16) const = 0;
  /// The axis of a layer's weights along which the converter can give each channel a scale of its own.
  virtual std::optional<size_t> channel_axis(const Node& node, size_t rank) const = 0;
  /// The setting by which it is told to.
  virtual std::string_view per_channel_setting() const = 0;
  /// What the argument for nodes calls a node of the original, given the name that reports have for it. Nothing if it
  /// cannot.
  virtual std::optional<std::string> name_for_converter(const Node& /*node*/, std::string name,
                                                        const Graph& /*converted*/) const {
    return name;
  }
};

/// Null where models of the format cannot be spliced.
const Splicing* splicing_for(const Format& format);

}  // namespace biopsy
