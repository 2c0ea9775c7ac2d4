#include "find/probes.h"

#include <fmt/ranges.h>

#include <cmath>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "exec/precision.h"
#include "find/stock_models.h"
#include "graph/cut.h"

namespace biopsy {
namespace {

constexpr int kBfloat16Bits = 7;
constexpr int kFloat16Bits = 10;
constexpr double kPastFloat16 = 0x1p17;

/// The outputs of the probe model, in order. Each moves, doubles or adds up equal numbers, which keeps their digits.
enum class Probe : uint8_t { kProduct, kConvolution, kAddition, kLongSum };

struct Reading {
  std::string op;
  int bits = 0;
  bool holds_large_numbers = true;
};

/// Each row holds one number, so that the layout does not matter.
Recording rows_of(const Graph& graph, double (*number_for)(int row)) {
  Recording inputs;
  for (const ValueId id : graph.required_inputs()) {
    const Shape shape = graph.values[id].type.nominal_shape();
    std::vector<double> numbers(element_count(shape));
    for (int i = 0; i < std::ssize(numbers); ++i) numbers[i] = number_for(i / static_cast<int>(shape.back()));
    inputs[graph.values[id].key] = {.tensor = Tensor::of_numbers(graph.values[id].type.dtype, shape, numbers)};
  }
  return inputs;
}

double with_bit(int bit) { return 1 + std::ldexp(1.0, -bit); }

/// How many bits in a row have come through exactly.
int bits_kept(const Tensor& result) {
  std::set<double> digits;
  for (const double number : result.numbers()) {
    if (std::isnormal(number)) digits.insert(std::scalbn(number, -std::ilogb(number)));
  }
  int bits = 0;
  while (bits < Precision::kFullBits && digits.contains(with_bit(bits + 1))) ++bits;
  return bits;
}

class Prober {
 public:
  Prober(Executor& executor, const Side& side, const Graph& model, double timeout_seconds)
      : executor_(executor), side_(side), flow_(model), timeout_seconds_(timeout_seconds) {}

  std::map<Probe, Reading> run() && {
    const std::vector<ValueId>& outputs = flow_.graph().main().outputs;
    const std::optional<Failure> failure = read(flow_.graph());
    // A runtime need not have every operator, or one may be the very one that is broken.
    if (!readings_.empty() || !failure || failure->kind == Failure::Kind::kHang) return std::move(readings_);
    for (const ValueId output : outputs) read(cut(flow_, {.nodes = {flow_.producer(output)}, .outputs = {{output}}}));
    return std::move(readings_);
  }

  std::map<Probe, Reading> run_once() && {
    read(flow_.graph());
    return std::move(readings_);
  }

 private:
  std::optional<Failure> read(const Graph& part) {
    Case subject = {part, rows_of(part, [](int /*row*/) { return kPastFloat16; }), side_};
    subject.earlier = {rows_of(part, [](int row) { return with_bit(row % Precision::kFullBits + 1); })};
    const Outcome outcome = executor_.run(subject, {.timeout_seconds = timeout_seconds_});
    if (outcome.earlier_outputs.empty()) return outcome.failure;
    Recording of_bits;
    Recording of_large;
    add_outputs(part, outcome.earlier_outputs[0], of_bits);
    add_outputs(part, outcome.outputs, of_large);
    const Graph& model = flow_.graph();
    for (const auto [position, id] : std::views::enumerate(model.main().outputs)) {
      const Key key = model.values[id].key;
      if (!of_bits.contains(key) || !is_float(of_bits[key].tensor.dtype)) continue;
      const auto is_whole = [](double number) { return std::isfinite(number) && number >= kPastFloat16; };
      readings_[static_cast<Probe>(position)] = {model.nodes[flow_.producer(id)].op, bits_kept(of_bits[key].tensor),
                                                 std::ranges::all_of(of_large[key].tensor.numbers(), is_whole)};
    }
    return outcome.failure;
  }

  Executor& executor_;
  const Side& side_;
  Dataflow flow_;
  double timeout_seconds_;
  std::map<Probe, Reading> readings_;
};

/// No type has fewer bits than bfloat16, or a number between its and float16's. Such a kernel is wrong.
bool is_of_some_type(const Reading& reading) { return reading.bits == kBfloat16Bits || reading.bits >= kFloat16Bits; }

bool is_rounded_sum(const Reading& long_sum) { return long_sum.bits < kBfloat16Bits; }

/// Adding up in float16 costs a sum of a few hundred terms about three bits.
void add_rounded_sums(Precision& precision) {
  precision.bits = kBfloat16Bits;
  precision.rounds_sums = true;
  if (!precision.statement.empty()) precision.statement += " ";
  precision.statement += "Long sums are added up in float16, which leaves about 7 bits.";
}

/// The coarsest probe counts for all operators: a device whose Add is exact may still round in Resize or LSTM.
Precision precision_from(std::map<Probe, Reading> readings) {
  constexpr int kAsGoodAsFloat32 = 18;  // The tolerance of float32 covers that.
  const auto long_sum = readings.extract(Probe::kLongSum);
  std::erase_if(readings, [](const auto& entry) { return !is_of_some_type(entry.second); });
  // Devices round their products first of all, so a sum that is coarser than those is a wrong kernel.
  const auto is_as_coarse = [&](const auto& entry) {
    return entry.first != Probe::kAddition && entry.second.bits <= readings.at(Probe::kAddition).bits;
  };
  if (readings.size() > 1 && readings.contains(Probe::kAddition) && std::ranges::none_of(readings, is_as_coarse)) {
    readings.erase(Probe::kAddition);
  }
  Precision precision;
  for (const Reading& reading : readings | std::views::values) {
    if (reading.bits < kAsGoodAsFloat32) precision = coarser(precision, {reading.bits, !reading.holds_large_numbers});
  }
  if (!precision.is_reduced()) return precision;
  std::vector<std::string> coarsest;
  for (const Reading& reading : readings | std::views::values) {
    if (reading.bits == precision.bits) coarsest.push_back(reading.op);
  }
  const std::string last = coarsest.back();
  coarsest.pop_back();
  precision.statement = fmt::format("{}{}{} keep{} {} bits of float32's 23{}.", fmt::join(coarsest, ", "),
                                    coarsest.empty() ? "" : " and ", last, coarsest.empty() ? "s" : "", precision.bits,
                                    precision.has_float16_range ? ", and float16's range" : "");
  const bool has_right_products = readings.contains(Probe::kProduct) && precision.has_float16_range;
  if (has_right_products && long_sum && is_rounded_sum(long_sum.mapped())) add_rounded_sums(precision);
  return precision;
}

Graph in_float16(Graph graph) {
  for (Value& value : graph.values) {
    value.type.dtype = DType::kFloat16;
    if (value.data) value.data = Tensor::of_numbers(DType::kFloat16, value.data->shape, value.data->numbers());
  }
  graph.edited = true;
  return graph;
}

/// A device that is exact in float32 may still add up a model's own float16 in that type, as WebGPU does.
bool rounds_sums_of_float16(Executor& executor, const Side& side, const Graph& probe, double timeout_seconds) {
  const Graph halved = in_float16(probe);
  std::map<Probe, Reading> readings = Prober(executor, side, halved, timeout_seconds).run_once();
  return readings[Probe::kProduct].bits == kFloat16Bits && readings.contains(Probe::kLongSum) &&
         is_rounded_sum(readings[Probe::kLongSum]);
}

bool has_float16(const Graph& graph) {
  return std::ranges::any_of(graph.values,
                             [](const Value& value) { return !value.data && value.type.dtype == DType::kFloat16; });
}

Precision precision_of_float32(Executor& executor, const Side& side, const Format& format, double timeout_seconds) {
  const std::string asked = executor.start(side).precision;
  std::optional<Precision> stated = precision_named(asked);
  if (!stated && !asked.empty()) {
    fail("runner {} states the precision {}. That has to be f32, tf32, f16 or bf16.", quote(side.name), quote(asked));
  }
  if (stated && !stated->is_reduced()) return *stated;
  Precision measured;
  for (const Graph& probe : stock_models(executor, "probe", format)) {
    measured = precision_from(Prober(executor, side, probe, timeout_seconds).run());
  }
  if (!stated) return measured;
  // A device may round only at some sizes, so the probes cannot take away what the settings allow. Nor do they add to
  // it, but for what float16 does to sums.
  stated->statement = fmt::format("The settings ask for {}, which has {} bits.", asked, stated->bits);
  if (measured.is_reduced()) stated->statement += " " + measured.statement;
  return stated->has_float16_range && measured.rounds_sums ? coarser(*stated, measured) : *stated;
}

}  // namespace

Precision learn_precision(Executor& executor, const Side& side, const Graph& model, double timeout_seconds) {
  if (!side.converters.empty()) {
    Graph converted;
    converted.format = side.converters.back().writes;
    Precision precision = learn_precision(executor, side.part(std::nullopt), converted, timeout_seconds);
    for (const Side& step : side.converters) {
      if (!step.precision.is_reduced()) continue;
      precision = coarser(precision, step.precision);
      precision.statement += (precision.statement.empty() ? "" : " ") + step.precision.statement;
    }
    return precision;
  }
  Precision precision = precision_of_float32(executor, side, *model.format, timeout_seconds);
  if (precision.rounds_sums || !has_float16(model) || !executor.may_use_device(side)) return precision;
  for (const Graph& probe : stock_models(executor, "probe", *model.format)) {
    if (rounds_sums_of_float16(executor, side, probe, timeout_seconds)) add_rounded_sums(precision);
  }
  return precision;
}

}  // namespace biopsy
