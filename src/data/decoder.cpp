#include "data/decoder.h"

#include <re2/re2.h>

#include <algorithm>

#include "graph/roles.h"

namespace biopsy {
namespace {

size_t rank_of(const Value& value) { return value.type.dims ? value.type.dims->size() : 0; }

bool is_called(const Value& value, const char* pattern) { return RE2::PartialMatch(value.name, pattern); }

bool belongs_to_encoder(const Value& value) { return is_called(value, "(?i)encoder|cross"); }

/// The last free axis of a tensor that has heads. In a cache, that is the one of the positions.
std::optional<size_t> growing_axis(const Value& value) {
  constexpr size_t kLeastRank = 4;
  if (!is_signal(value) || rank_of(value) < kLeastRank || !value.type.dims->back().known()) return std::nullopt;
  for (size_t axis = rank_of(value) - 1; axis > 0; --axis) {
    if (!(*value.type.dims)[axis].known()) return axis;
  }
  return std::nullopt;
}

/// Whether the model hands back what it was given, at another length.
bool comes_back(const Graph& graph, const Value& input) {
  return std::ranges::any_of(graph.main().outputs, [&](ValueId id) {
    const Value& output = graph.values[id];
    return output.type.dtype == input.type.dtype && rank_of(output) == rank_of(input) && output.type != input.type;
  });
}

}  // namespace

std::optional<Decoder> Decoder::find(const Dataflow& flow, const std::vector<Use>& uses,
                                     const InputConstraints& constraints) {
  Decoder decoder(flow.graph());
  decoder.find_cache();
  decoder.find_tokens(uses);
  decoder.find_parts(flow);
  const auto is_length = [](const auto& entry) {
    return entry.second == Part::kPastLength || entry.second == Part::kTotalLength;
  };
  if (decoder.cache_.empty() && std::ranges::none_of(decoder.parts_, is_length)) return std::nullopt;
  decoder.choose_lengths(flow, constraints);
  return decoder;
}

void Decoder::find_cache() {
  for (const ValueId id : graph_->required_inputs()) {
    const Value& input = graph_->values[id];
    const std::optional<size_t> axis = growing_axis(input);
    if (!axis) continue;
    const bool is_alike = cache_.empty() || dim_of(cache_[0]) == dim_of({id, *axis});
    if (is_alike && !belongs_to_encoder(input)) {
      cache_.push_back({id, *axis});
    } else {
      has_other_cache_ = true;
    }
  }
  if (cache_.empty()) return;
  // An image of any size has such an axis too.
  const Value& first = graph_->values[cache_[0].value];
  const bool holds_keys_and_values = cache_.size() > 1 || rank_of(first) > 4;
  if (!is_called(first, "(?i)past|cache") && !(holds_keys_and_values && comes_back(*graph_, first))) cache_.clear();
}

void Decoder::find_tokens(const std::vector<Use>& uses) {
  const std::vector<ValueId> inputs = graph_->required_inputs();
  const auto likeness = [&](ValueId id) {
    const Value& input = graph_->values[id];
    if (belongs_to_encoder(input) || rank_of(input) != (is_signal(input) ? 3 : 2)) return 0;
    if (is_called(input, "(?i)input_ids|inputs_embeds|^tokens")) return 3;
    if (is_signal(input)) return 1;
    return uses[id].role == Role::kIndex && !is_called(input, "(?i)mask") ? 2 : 0;
  };
  const auto best = std::ranges::max_element(inputs, {}, likeness);
  if (best != inputs.end() && likeness(*best) > 0) tokens_ = {*best, 1};
}

bool Decoder::is_mask(ValueId input) const {
  const Value& value = graph_->values[input];
  if (rank_of(value) < 2 || value.type.dims->back().known() || belongs_to_encoder(value)) return false;
  const std::string& symbol = value.type.dims->back().symbol;
  const auto shares_its_length = [&](ValueId id) {
    const auto& dims = graph_->values[id].type.dims;
    return id != input && !symbol.empty() && dims && std::ranges::contains(*dims, symbol, &Dim::symbol);
  };
  const std::vector<ValueId>& inputs = graph_->main().inputs;
  if (!is_called(value, "(?i)mask")) return !has_other_cache_ && std::ranges::none_of(inputs, shares_its_length);
  return !symbol.contains("encoder") && std::ranges::none_of(inputs, [&](ValueId id) {
    return belongs_to_encoder(graph_->values[id]) && shares_its_length(id);
  });
}

void Decoder::find_parts(const Dataflow& flow) {
  for (const ValueId id : graph_->required_inputs()) {
    const Value& input = graph_->values[id];
    if (id == tokens_.value || cache_.empty() || input.type.kind != Type::Kind::kTensor) continue;
    if (is_integer(input.type.dtype) && is_called(input, "(?i)position|input_pos")) {
      parts_[id] = Part::kPositions;
    } else if (input.type.dtype == DType::kBool && rank_of(input) <= 1 && is_called(input, "(?i)cache|past")) {
      parts_[id] = Part::kSwitch;
    } else if (mask_.value == kNone && is_mask(id) && (!is_signal(input) || is_called(input, "(?i)mask"))) {
      mask_ = {id, rank_of(input) - 1};
      // A mask of floats with more axes is added to the scores, and any small numbers suit it.
      if (!is_float(input.type.dtype) || rank_of(input) == 2) parts_[id] = Part::kMask;
    }
  }
  for (NodeId id = 0; id < std::ssize(graph_->nodes); ++id) {
    const CacheOperands& operands = flow.facts(id).cache;
    for (const auto& [value, part] :
         {std::pair(operands.past_length, Part::kPastLength), std::pair(operands.total_length, Part::kTotalLength),
          std::pair(operands.last_position, Part::kLastPosition)}) {
      if (value != kNone) parts_[value] = part;
    }
  }
}

std::optional<int64_t> Decoder::size_of(Axis axis, const InputConstraints& constraints) const {
  if (axis.value == kNone) return std::nullopt;
  if (const auto shape = constraints.shapes.find(axis.value);
      shape != constraints.shapes.end() && axis.index < shape->second.size())
    return shape->second[axis.index];
  const Dim& dim = dim_of(axis);
  if (dim.known()) return dim.size;
  return constraints.symbols.contains(dim.symbol) ? std::optional(constraints.symbols.at(dim.symbol)) : std::nullopt;
}

void Decoder::choose_lengths(const Dataflow& flow, const InputConstraints& constraints) {
  const auto positions_of = [&](ValueId id) {
    return id != kNone && rank_of(graph_->values[id]) >= 2 ? Axis{id, rank_of(graph_->values[id]) - 2} : Axis{};
  };
  CacheOperands fused;
  for (NodeId id = 0; id < std::ssize(graph_->nodes) && fused.query == kNone; ++id) fused = flow.facts(id).cache;
  const bool is_query_an_input = fused.query != kNone && flow.input_position(fused.query) != kNone;
  new_ = size_of(is_query_an_input ? positions_of(fused.query) : tokens_, constraints).value_or(1);

  const Axis cache = cache_.empty() ? positions_of(fused.past) : cache_[0];
  std::optional<int64_t> length = size_of(cache, constraints);
  for (const Axis& axis : cache_) length = length.or_else([&] { return size_of(axis, constraints); });
  if (cache.value == kNone) length = 0;
  // A cache of a fixed length cannot grow, so the new tokens go inside it.
  const bool has_room = fused.past_length != kNone || (cache.value != kNone && dim_of(cache).known());
  const int64_t total = size_of(mask_, constraints).value_or(new_ + 1);
  cache_length_ = length.value_or(has_room ? total : std::max<int64_t>(total - new_, 0));
  past_ = has_room ? std::max<int64_t>(cache_length_ - new_, 0) : cache_length_;
}

void Decoder::settle_sizes(InputConstraints& constraints) const {
  for (const Axis& axis : cache_) constraints.lengths[{axis.value, axis.index}] = cache_length_;
  if (!cache_.empty() && !dim_of(cache_[0]).symbol.empty())
    constraints.symbols.emplace(dim_of(cache_[0]).symbol, cache_length_);
  if (mask_.value != kNone)
    constraints.lengths[{mask_.value, mask_.index}] = size_of(mask_, constraints).value_or(past_ + new_);
}

void Decoder::fill(ValueId input, Tensor& tensor) const {
  if (!parts_.contains(input)) return;
  std::vector<int64_t> numbers(tensor.count());
  switch (parts_.at(input)) {
    case Part::kMask: std::ranges::fill(numbers, 1); break;
    case Part::kSwitch: std::ranges::fill(numbers, past_ > 0 ? 1 : 0); break;
    case Part::kPastLength: std::ranges::fill(numbers, past_); break;
    case Part::kTotalLength: std::ranges::fill(numbers, past_ + new_); break;
    case Part::kLastPosition: std::ranges::fill(numbers, past_ + new_ - 1); break;
    case Part::kPositions:
      for (int64_t i = 0; i < std::ssize(numbers); ++i)
        numbers[i] = past_ + i % (tensor.shape.empty() ? 1 : tensor.shape.back());
  }
  tensor = Tensor::of_integers(tensor.dtype, tensor.shape, numbers);
}

}  // namespace biopsy
