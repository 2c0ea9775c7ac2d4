#include "anonymize/quantization.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "anonymize/weights.h"
#include "graph/generate.h"
#include "graph/plausible.h"

namespace biopsy {
namespace {

/// The real numbers that a quantised activation can then stand for span this much; He-scaled kernels keep them
/// near 1, which leaves both headroom and some thirty steps of resolution.
constexpr double kActivationSpan = 8;

/// A signal that grows is only clamped, but one that fades below a step is lost. Without this, rounding and padding
/// took about a tenth of it in each layer of a MobileNet.
constexpr double kKernelBoost = 1.2;

/// A quantised value, and where its parameters are.
struct Site {
  ValueId value = kNone;
  ValueId scale_value = kNone;  // kNone where the value carries them.
  ValueId zero_point_value = kNone;
  Tensor scales;  // The old ones.
  uint64_t scales_hash = 0;
};

bool is_product(const Tensor& product, const Tensor& single, const Tensor& many) {
  if (single.number_count() != 1 || many.number_count() == 0 || many.number_count() != product.number_count())
    return false;
  const double expected = single.numbers()[0] * many.numbers(0, 1)[0];
  return std::abs(product.numbers(0, 1)[0] - expected) <= 1e-2 * expected;
}

class Requantizer {
 public:
  Requantizer(Graph& graph, const Dataflow& flow, const std::vector<Use>& uses, const DataPolicy& policy,
              Ledger& ledger)
      : graph_(graph), flow_(flow), uses_(uses), policy_(policy), ledger_(ledger), done_(graph.values.size()) {}

  std::vector<bool> run() && {
    find_sites();
    for (const Site& site : sites_) {
      if (is_prescribed(site)) chosen_.try_emplace(site.scales_hash, site.scales);
    }
    // Where a scale is shared, the first to ask decides, and an activation can least afford a wrong one.
    for (const Site& site : sites_) {
      if (!is_kernel(site) && !is_wide(site)) choose_scales(site);
    }
    for (const Site& site : sites_) {
      if (is_kernel(site)) choose_scales(site);
    }
    for (const Site& site : sites_) {
      if (is_wide(site)) derive_bias_scales(site);
    }
    for (const Site& site : sites_) apply(site);
    return std::move(done_);
  }

 private:
  void add_site(Site site) {
    if (site.scale_value != kNone) {
      const auto& data = graph_.values[site.scale_value].data;
      if (!data || !is_float(data->dtype) || data->number_count() != data->count()) return;
      site.scales = *data;
    }
    site.scales_hash = site.scales.bytes.content_hash();
    site_of_.emplace(site.value, sites_.size());
    sites_.push_back(std::move(site));
  }

  void find_sites() {
    for (ValueId id = 0; id < std::ssize(graph_.values); ++id) {
      if (!graph_.values[id].quantization) continue;
      handle_opaque(id);
      const Quantization& old = *graph_.values[id].quantization;
      if (policy_.keep_weights) continue;
      if (old.scale_value != kNone) add_site({id, old.scale_value, old.zero_point_value});
      if (old.scales.empty()) continue;
      add_site({.value = id, .scales = Tensor::of_numbers(DType::kFloat32, {std::ssize(old.scales)}, old.scales)});
    }
    if (policy_.keep_weights) return;
    for (const Region& region : graph_.regions) {
      for (const NodeId node : region.nodes) {
        for (const QuantizedOperand& operand : flow_.facts(node).quantized) {
          if (operand.value != kNone && operand.scale != kNone)
            add_site({operand.value, operand.scale, operand.zero_point});
        }
      }
    }
  }

  void handle_opaque(ValueId id) {
    Quantization changed = *graph_.values[id].quantization;
    if (changed.opaque.empty()) return;
    if (keeps_opaque(graph_, {id}, policy_.opaque))
      return ledger_.kept.push_back({{id}, Ledger::Reason::kOpaque, {changed.opaque}});
    changed.opaque = Bytes();
    graph_.values[id].quantization = std::make_shared<const Quantization>(std::move(changed));
    ledger_.dropped.push_back({id});
  }

  DType dtype_of(const Site& site) const {
    const DType dtype = graph_.values[site.value].type.dtype;
    return dtype != DType::kUnknown || site.zero_point_value == kNone ? dtype
                                                                      : graph_.values[site.zero_point_value].type.dtype;
  }
  bool is_wide(const Site& site) const { return is_integer(dtype_of(site)) && bit_width(dtype_of(site)) >= 32; }
  bool is_kernel(const Site& site) const {
    return uses_[site.value].role == Role::kKernel && flow_.stage(site.value) == Stage::kConstant && !is_wide(site);
  }

  bool is_power_of_two(const Site& site) const {
    int exponent = 0;
    return site.scales.number_count() == 1 && !is_kernel(site) &&
           std::frexp(site.scales.numbers()[0], &exponent) == 0.5;
  }

  /// Whether the scale is 1, or a power of two that an operator demands. Any other was calibrated.
  bool is_prescribed(const Site& site) {
    if (!is_power_of_two(site)) return false;
    NodeId node = flow_.producer(site.value);
    if (node != kNone && site.scale_value != kNone && flow_.facts(node).operands[0].role == Role::kForwarded) {
      const ValueId real = graph_.nodes[node].input(0);
      node = real == kNone ? kNone : flow_.producer(real);
    }
    const bool is_inner = graph_.values[site.value].is_state || flow_.readers(site.value).empty();
    const bool is_unseen = flow_.producer(site.value) == kNone && flow_.output_position(site.value) == kNone;
    const auto fixes_scales = [&](NodeId id) { return id != kNone && flow_.facts(id).fixes_scales; };
    const bool stays = site.scales.numbers()[0] == 1 || fixes_scales(node) || (is_inner && is_unseen);
    ledger_.kept_fixed_scales |= stays;
    return stays;
  }

  const Tensor& choose_scales(const Site& site) {
    const auto [entry, is_new] = chosen_.try_emplace(site.scales_hash, site.scales);
    if (!is_new) return entry->second;
    const DType dtype = is_integer(dtype_of(site)) && !is_wide(site) ? dtype_of(site) : DType::kInt8;
    const double steps = is_wide(site) ? 0x1p16 : range_of(dtype).high - range_of(dtype).low;
    const double span =
        is_kernel(site) ? 2 * kKernelBoost * plausible_range(DType::kFloat32, uses_[site.value]).high : kActivationSpan;
    const uint64_t seed =
        combine(combine(policy_.seed, graph_.values[site.value].key), site.scale_value == kNone ? 1 : 2);
    if (!is_power_of_two(site))
      return entry->second =
                 random_tensor(site.scales.dtype, site.scales.shape, {0.9 * span / steps, 1.1 * span / steps}, seed);
    // Some kernels and accelerators take no other.
    ledger_.kept_fixed_scales = true;
    return entry->second =
               Tensor::filled(site.scales.dtype, site.scales.shape, std::exp2(std::round(std::log2(span / steps))));
  }

  /// The site of an operand, looking through a node that dequantises it.
  const Site* site_behind(ValueId value) const {
    if (value == kNone) return nullptr;
    const NodeId producer = flow_.producer(value);
    if (!site_of_.contains(value) && producer != kNone && !flow_.facts(producer).quantized.empty()) {
      value = flow_.facts(producer).quantized[0].value;
    }
    return site_of_.contains(value) ? &sites_[site_of_.at(value)] : nullptr;
  }

  std::vector<const Site*> sites_beside(const Site& bias) const {
    std::vector<const Site*> neighbours;
    for (NodeId reader : flow_.readers(bias.value)) {
      const ValueId result = graph_.nodes[reader].output(0);
      if (bias.scale_value != kNone && result != kNone && !flow_.readers(result).empty())
        reader = flow_.readers(result)[0];
      for (const ValueId operand : flow_.reads(reader)) {
        if (const Site* site = site_behind(operand); site != nullptr && !is_wide(*site)) neighbours.push_back(site);
      }
    }
    return neighbours;
  }

  /// Finds the two scales whose product the old one was, which needs no knowledge of the operator.
  void derive_bias_scales(const Site& bias) {
    const std::vector<const Site*> neighbours = sites_beside(bias);
    for (const Site* input : neighbours) {
      for (const Site* kernel : neighbours) {
        if (input == kernel || !is_product(bias.scales, input->scales, kernel->scales)) continue;
        const double factor = choose_scales(*input).numbers()[0];
        std::vector<double> scales = choose_scales(*kernel).numbers();
        for (double& scale : scales) scale *= factor;
        chosen_.try_emplace(bias.scales_hash, Tensor::of_numbers(bias.scales.dtype, bias.scales.shape, scales));
      }
    }
  }

  /// A zero point at an end of the range, as after a ReLU, or in its middle is no statistic, and kernels look for it.
  std::vector<int64_t> zero_points_for(const Site& site, std::vector<int64_t> zero_points) const {
    const DType dtype = dtype_of(site);
    for (int64_t& zero_point : zero_points) {
      const auto number = static_cast<double>(zero_point);
      const bool at_an_end = number == range_of(dtype).low || number == range_of(dtype).high;
      if (!at_an_end || is_kernel(site) || zero_points.size() > 1) zero_point = static_cast<int64_t>(middle_of(dtype));
    }
    return zero_points;
  }

  /// `data` has the shape of the first constant with this content, which may differ from this one's.
  void set_constant(ValueId id, const Bytes& data) {
    if (done_[id] || policy_.spared.contains(item_key(graph_.values[id]))) return;
    if (auto& old = graph_.values[id].data) old->bytes = data;
    done_[id] = true;
    ledger_.replaced.push_back({id});
  }

  void apply(const Site& site) {
    const Tensor& scales = choose_scales(site);
    if (site.scale_value != kNone) {
      set_constant(site.scale_value, scales.bytes);
      if (site.zero_point_value == kNone) return;
      const auto& old = graph_.values[site.zero_point_value].data;
      if (!old || old->number_count() != 1) return;  // Longer ones get the middle, like any constant in their role.
      const Tensor fresh = Tensor::of_integers(old->dtype, old->shape, zero_points_for(site, old->integers()));
      return set_constant(site.zero_point_value, fresh.bytes);
    }
    Value& value = graph_.values[site.value];
    if (policy_.spared.contains(item_key(value)))
      return ledger_.kept.push_back({{site.value}, Ledger::Reason::kSpared, {site.scales.bytes}});
    Quantization changed = *value.quantization;
    changed.scales = scales.numbers();
    changed.zero_points = zero_points_for(site, changed.zero_points);
    value.quantization = std::make_shared<const Quantization>(std::move(changed));
    ledger_.rescaled.push_back({site.value});
  }

  Graph& graph_;
  const Dataflow& flow_;
  const std::vector<Use>& uses_;
  const DataPolicy& policy_;
  Ledger& ledger_;
  std::vector<bool> done_;
  std::vector<Site> sites_;
  std::unordered_map<ValueId, size_t> site_of_;
  std::unordered_map<uint64_t, Tensor> chosen_;  // New scales, by the hash of the old ones.
};

}  // namespace

std::vector<bool> replace_quantization(Graph& graph, const Dataflow& flow, const std::vector<Use>& uses,
                                       const DataPolicy& policy, Ledger& ledger) {
  return Requantizer(graph, flow, uses, policy, ledger).run();
}

}  // namespace biopsy
