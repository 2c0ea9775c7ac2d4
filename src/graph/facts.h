// What a format tells the tools about its operators, so that no tool has to know an operator's name.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace biopsy {

/// How an operand is used. The order means nothing: `graph/roles.h` says which roles are alike, and which one wins.
enum class Role : uint8_t {
  kShapeOnly,   ///< Its numbers are never read.
  kForwarded,   ///< Moved, selected or converted, so it is used as the node's result is.
  kData,        ///< Nothing is known.
  kAddend,      ///< Of an element-wise sum or difference.
  kFactor,      ///< Of an element-wise product.
  kMask,        ///< Switches elements on and off.
  kBias,        ///< Learned, and harmless near 0.
  kGain,        ///< Learned, and harmless near 1.
  kKernel,      ///< Multiplied and summed; `extent` is the number of terms in a sum.
  kLowerBound,  ///< Of a clamp.
  kUpperBound,
  kNonZero,    ///< A divisor.
  kUnitRange,  ///< Lies within (-1, 1).
  kPositive,   ///< A variance, or the operand of a root or logarithm.
  kFraction,   ///< Lies within (0, 1), as a rate or the threshold of a score does.
  kScale,      ///< Of quantisation.
  kZeroPoint,  ///< `extent` is the bits of one, where several are packed into an element.
  kOpaque,     ///< A compiled program, or other bytes with a meaning of their own.
  kIndex,      ///< Lies in [0, extent), where `extent` is known.
  kSteering,   ///< Combined with data, such as ids, into an index, a shape or a condition.
  kStructure,  ///< A shape, axis, count or condition: changing it changes what runs.
};

struct Use {
  Role role = Role::kData;
  int64_t extent = 0;          ///< 0 when unknown.
  int64_t largest_extent = 0;  ///< For an index into several axes, whose `extent` is that of the smallest.

  /// An index from this on is past the end for certain.
  int64_t end() const { return extent > 0 ? std::max(extent, largest_extent) : 0; }
};

/// What an attribute's content is, for the anonymiser.
enum class AttributeRole : uint8_t {
  kKeep,        ///< A keyword or a setting of the operator.
  kExtent,      ///< Kept; holds sizes that follow the operands' dimensions.
  kTunable,     ///< Numbers that stay if a formula or the architecture explains them. Any above 0 and small will do.
  kLearned,     ///< Numbers that came from training or calibration, as a threshold does.
  kPositive,    ///< The same, but above 0.
  kAscending,   ///< The same, but sorted.
  kLowerBound,  ///< Tunable, and below the node's upper bound.
  kUpperBound,
  kIndex,       ///< An id, or the number of a row.
  kLinked,      ///< Only makes sense together with others, as a forest's do, so the format redraws them at once.
  kOperand,     ///< A number that stands where an operand could; see `Facts::literal`.
  kConstant,    ///< Becomes the data of a value, whose use decides.
  kVocabulary,  ///< Words or numbers that must stay distinct, or equal, as they are.
  kName,        ///< Names a resource; renamed consistently.
  kText,        ///< Free text that the runtime ignores.
  kOpaque,      ///< Cannot be scrambled.
};

/// How a node hands values to one of its regions and takes results back.
struct Binding {
  enum class Runs : uint8_t { kOnce, kMaybe, kRepeatedly, kAsHelper };
  struct Input {
    ValueId source = kNone;             ///< What it holds on the first run.
    std::optional<int64_t> slice_axis;  ///< Set where each run takes one slice of the source.
    double start = 0;                   ///< What it holds at first if there is no source, as a loop counter does.
  };
  struct Output {
    ValueId target = kNone;            ///< The node's output that receives it.
    bool stacked = false;              ///< The target collects the results of all runs.
    std::vector<ValueId> next_inputs;  ///< The inputs, of the node's regions, that receive it on the next run.
    bool steers = false;               ///< Decides whether a loop goes on.
  };

  RegionId region = kNone;
  Runs runs = Runs::kAsHelper;
  std::vector<Input> inputs;    ///< By position; may be shorter than the region's list.
  std::vector<Output> outputs;  ///< Likewise.
  ValueId trip_count = kNone;   ///< The operand that says how often a loop runs at most.
};

/// A quantised value whose parameters are operands of the node.
struct QuantizedOperand {
  ValueId value = kNone;
  ValueId scale = kNone;
  ValueId zero_point = kNone;
};

/// The operands by which a fused attention operator takes a key-value cache. Their lengths have to agree.
struct CacheOperands {
  ValueId query = kNone;          ///< Like `past`, it has its positions on the last axis but one.
  ValueId past = kNone;           ///< The cache.
  ValueId past_length = kNone;    ///< How much of that is filled, where it also has room for the query.
  ValueId total_length = kNone;   ///< Of the past and the query together.
  ValueId last_position = kNone;  ///< One less.
};

/// A structural operand that tells how long each of several parts is. Only their number and their total are structure.
struct Tally {
  enum class Kind : uint8_t {
    kLengths,  ///< They add up to `total`.
    kOffsets,  ///< They rise from 0 to `total`.
    kCounts,   ///< Each lies between 1 and `total`.
  };
  size_t operand = 0;
  Kind kind = Kind::kLengths;
  int64_t total = 0;  ///< 0 when unknown.
};

/// A result that may lie in the memory of an operand, as a view does.
struct Alias {
  ValueId result = kNone;
  ValueId operand = kNone;
};

/// Nodes from one that opens a bracket to the one that closes it run in a mode of their own, and stay together.
enum class Bracket : uint8_t { kNeither, kOpens, kCloses };

struct Facts {
  std::vector<Use> operands;  ///< One per input.
  std::vector<Binding> bindings;
  std::vector<QuantizedOperand> quantized;
  std::optional<Tally> tally;
  std::optional<Role> literal;  ///< How it uses the numbers in attributes that stand for operands.
  std::vector<Alias> aliases;
  /// Operands that it changes in place, directly or through a view. Later nodes read its results in their stead.
  std::vector<ValueId> overwritten;
  Bracket bracket = Bracket::kNeither;
  CacheOperands cache;
  ValueId measured_scale = kNone;         ///< A result that is a quantisation scale.
  std::vector<ValueId> named_by_runtime;  ///< Values of its regions that the runtime looks up by a name of its own.
  std::string resource;                   ///< For a node that makes a handle: what it refers to, alike in every region.
  double sum_error = 0;  ///< What rounding may add to a result that is summed from attributes, which are not perturbed.

  bool custom = false;           ///< Not an operator of the format's standard.
  bool unlisted = false;         ///< The format knows no roles for it, so its operands pass for plain data.
  bool subtracts = false;        ///< Takes its second addend from its first.
  bool wraps = false;            ///< Gives the remainder of a division.
  bool excludes = false;         ///< Holds unless its operands are equal.
  bool random = false;           ///< Its results differ from run to run.
  bool looks_up = false;         ///< Only compares its operands, and adds up learned numbers by that, as a forest does.
  bool decides = false;          ///< Turns numbers into truth values or positions, as comparisons and ArgMax do.
  bool rectifies = false;        ///< Sets about half of its numbers to zero.
  bool approximates = false;     ///< Kernels fit a curve to it, so a result near 0 has an absolute error.
  bool rounds_operands = false;  ///< Its kernel may round float operands to 8 bits, in a way of its own.
  bool exact = false;            ///< Given the same operands, every correct kernel gives the same bits.
  bool fixes_scales = false;     ///< Kernels demand certain powers of two as the scales of its results and its state.
  bool writes_state = false;     ///< Changes the resource behind its handle.
  bool initialises = false;      ///< Sets up resources before the first run.
  bool glue = false;             ///< Only packs, unpacks or orders values, so it is no operator to test by itself.
};

}  // namespace biopsy
