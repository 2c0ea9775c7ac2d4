#include "pair/figures.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/text.h"
#include "oracle/difference.h"

namespace biopsy::conversion {
namespace {

using Row = std::span<const double>;

bool holds_probabilities(Row row) {
  constexpr double kSlack = 0.02;  // A quantised Softmax does not add up exactly.
  return std::ranges::min(row) >= 0 && std::abs(std::reduce(row.begin(), row.end()) - 1) < kSlack;
}

std::vector<double> log_probabilities(Row row, bool are_probabilities) {
  constexpr double kLeastProbability = 1e-12;
  std::vector<double> logs(row.begin(), row.end());
  if (are_probabilities) {
    for (double& number : logs) number = std::log(std::max(number, kLeastProbability));
  }
  const double largest = std::ranges::max(logs);
  double sum = 0;
  for (const double number : logs) sum += std::exp(number - largest);
  const double shift = largest + std::log(sum);
  for (double& number : logs) number -= shift;
  return logs;
}

double divergence(Row got, Row wanted) {
  const bool are_probabilities = holds_probabilities(wanted);
  const std::vector<double> from = log_probabilities(wanted, are_probabilities);
  const std::vector<double> to = log_probabilities(got, are_probabilities);
  double sum = 0;
  for (size_t i = 0; i < from.size(); ++i) {
    if (from[i] > -HUGE_VAL) sum += std::exp(from[i]) * (from[i] - to[i]);
  }
  return std::max(sum, 0.0);
}

void add_row(Tally& tally, Row got, Row wanted, bool needs_all_figures) {
  if (wanted.empty()) return;
  Energies energies;
  for (size_t i = 0; i < wanted.size(); ++i) energies.add(got[i], wanted[i]);
  tally.energies += energies;
  ++tally.rows;
  if (!needs_all_figures || wanted.size() == 1) return;
  ++tally.wide_rows;
  tally.cosines += energies.cosine();
  tally.least_cosine = std::min(tally.least_cosine, energies.cosine());
  if (energies.is_ruined()) {
    tally.divergences = HUGE_VAL;
    return;
  }
  tally.divergences += divergence(got, wanted);
  // Of equal numbers the first wins, as in ArgMax.
  const size_t best = std::ranges::max_element(wanted) - wanted.begin();
  size_t ahead = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] > got[best] || (got[i] == got[best] && i < best)) ++ahead;
  }
  if (ahead < 1) ++tally.top1;
  if (ahead < 5) ++tally.top5;
}

struct Coded {
  const Tensor& tensor;
  Coding coding;
};

void add_tensor(Tally& tally, const Coded& actual, const Coded& expected, const std::vector<bool>& counted,
                bool needs_all_figures) {
  const uint64_t count = expected.tensor.number_count();
  if (actual.tensor.shape != expected.tensor.shape) tally.energies.ruin();
  if (actual.tensor.shape != expected.tensor.shape || count == 0) return;
  const uint64_t width = expected.tensor.shape.empty() ? 1 : expected.tensor.shape.back();
  const uint64_t per_position = count / counted.size();
  const uint64_t block = std::max<uint64_t>(kBlockOfNumbers / width, 1) * width;
  for (uint64_t first = 0; first < count; first += block) {
    std::vector<double> got = read_real(actual.tensor, actual.coding, first, block);
    std::vector<double> wanted = read_real(expected.tensor, expected.coding, first, block);
    for (uint64_t row = 0; row < wanted.size(); row += width) {
      uint64_t kept = counted[(first + row) / per_position] ? width : 0;
      if (per_position < width) {  // The positions lie along the row itself, so those that count move to its front.
        kept = 0;
        for (uint64_t i = row; i < row + width; ++i) {
          if (!counted[first + i]) continue;
          got[row + kept] = got[i];
          wanted[row + kept] = wanted[i];
          ++kept;
        }
      }
      add_row(tally, Row(got).subspan(row, kept), Row(wanted).subspan(row, kept), needs_all_figures);
    }
  }
}

OutputSelection::Slice parse_slice(const std::string& text) {
  const auto bound = [&](std::string_view word) -> std::optional<int64_t> {
    if (trim(word).empty() && text.contains(':')) return std::nullopt;
    const auto number = parse_number<int32_t>(word);
    if (!number) fail("--positions {} is neither a number nor a slice, such as 0, -1 or 1:-1.", quote(text));
    return *number;
  };
  const size_t colon = text.find(':');
  if (colon != std::string::npos) return {bound(text.substr(0, colon)), bound(text.substr(colon + 1))};
  const int64_t index = *bound(text);
  return {index, index == -1 ? std::nullopt : std::optional(index + 1)};
}

/// Within each run of `length` positions, keeps the slice of those that count.
void apply_slice(const OutputSelection::Slice& slice, size_t length, std::vector<bool>& counted) {
  for (size_t first = 0; first < counted.size(); first += length) {
    std::vector<size_t> positions;
    for (size_t i = first; i < first + length; ++i) {
      if (counted[i]) positions.push_back(i);
    }
    const auto from_start = [&](int64_t index) { return index < 0 ? index + std::ssize(positions) : index; };
    const int64_t start = from_start(slice.start.value_or(0));
    const int64_t stop = from_start(slice.stop.value_or(std::ssize(positions)));
    for (int64_t i = 0; i < std::ssize(positions); ++i) counted[positions[i]] = i >= start && i < stop;
  }
}

/// The position of a port that the user names as either model does.
size_t find_port(const std::string& name, const std::vector<PortLink>& links, std::string_view option,
                 std::string_view kind) {
  for (const auto side : {&PortLink::name, &PortLink::original_name}) {
    if (const auto found = std::ranges::find(links, name, side); found != links.end()) return found - links.begin();
  }
  const auto names = links | std::views::transform(&PortLink::name) | std::ranges::to<std::vector>();
  fail("{} {} is not an {}. There are {}.{}", option, quote(name), kind, printable(list_of(names)),
       suggest(name, names));
}

bool has_free_last_axis(const Type& type) { return !type.dims || type.dims->empty() || !type.dims->back().known(); }

}  // namespace

double sqnr_of(const Tallies& tallies) {
  double least = HUGE_VAL;
  for (const Tally& tally : tallies) least = std::min(least, tally.energies.sqnr_db());
  return least;
}

OutputSelection::OutputSelection(const Ports& ports, const OutputChoice& choice)
    : ports_(ports), converted_(ports.converted), original_(ports.original) {
  std::vector<bool> is_chosen(ports.outputs.size(), choice.outputs.empty());
  for (const std::string& name : choice.outputs)
    is_chosen[find_port(name, ports.outputs, "--outputs", "output")] = true;
  for (const auto [i, output] : std::views::enumerate(ports.outputs)) {
    if (!is_chosen[i]) continue;
    if (declared_coding(converted_.values[output.converted]) && declared_coding(original_.values[output.original])) {
      outputs_.push_back(output);
    } else if (!choice.outputs.empty()) {
      fail("--outputs {} does not hold real numbers in both models. Choose another.", quote(output.name));
    }
  }
  if (!choice.mask.empty()) {
    // The converted model may have lost the mask.
    std::vector<PortLink> inputs = ports.inputs;
    const std::vector<ValueId> ids = original_.required_inputs();
    for (const auto& [id, name] : std::views::zip(ids, port_names(original_, ids, "input"))) {
      if (!std::ranges::contains(inputs, id, &PortLink::original)) inputs.push_back({kNone, id, name, name});
    }
    mask_ = inputs[find_port(choice.mask, inputs, "--mask", "input")].original;
  }
  if (!choice.positions.empty()) slice_ = parse_slice(choice.positions);
}

std::optional<std::vector<bool>> OutputSelection::counted_positions(const PortLink& output,
                                                                    const Recording& expected) const {
  const Value& value = original_.values[output.original];
  const Shape& shape = expected.at(value.key).tensor.shape;
  if (element_count(shape) == 0) return std::nullopt;
  std::vector<bool> counted;
  size_t length = 0;
  if (mask_ != kNone) {
    const Tensor& mask = expected.at(original_.values[mask_].key).tensor;
    const bool leads = std::ranges::mismatch(mask.shape, shape).in1 == mask.shape.end();
    if (mask.shape.empty() || mask.number_count() == 0 || !leads) return std::nullopt;
    // A pooled output may be as wide as the sequence happens to be long.
    const bool is_by_chance = has_free_last_axis(original_.values[mask_].type) && !has_free_last_axis(value.type);
    if (shape == mask.shape && is_by_chance) return std::nullopt;
    for (const double number : mask.numbers()) counted.push_back(number != 0);
    length = mask.shape.back();
  } else {
    if (!slice_ || shape.size() < 3) return std::nullopt;
    counted.assign(shape[0] * shape[1], true);
    length = shape[1];
  }
  if (slice_) apply_slice(*slice_, length, counted);
  return counted;
}

void OutputSelection::add_converted(Tallies& tallies, const Recording& expected, const Recording& outputs,
                                    Detail detail) const {
  add(tallies, expected, outputs, /*is_converted=*/true, detail);
}

void OutputSelection::add_changed(Tallies& tallies, const Recording& expected, const Recording& outputs) const {
  add(tallies, expected, outputs, /*is_converted=*/false, Detail::kSqnr);
}

void OutputSelection::add(Tallies& tallies, const Recording& expected, const Recording& actual, bool is_converted,
                          Detail detail) const {
  tallies.resize(outputs_.size());
  bool has_positions = false;
  std::vector<std::string> shapes;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Value& original = original_.values[outputs_[i].original];
    const Value& given = is_converted ? converted_.values[outputs_[i].converted] : original;
    if (!expected.contains(original.key)) continue;
    const Tensor& wanted = expected.at(original.key).tensor;
    const std::optional<std::vector<bool>> counted = counted_positions(outputs_[i], expected);
    has_positions |= counted.has_value();
    shapes.push_back(to_string(wanted.shape));
    if (!actual.contains(given.key) && is_converted) {
      tallies[i].energies.ruin();
      continue;
    }
    Tensor got = actual.contains(given.key) ? actual.at(given.key).tensor : wanted;
    if (is_converted) got = ports_.rearranged(outputs_[i], {.tensor = got}).tensor;
    add_tensor(tallies[i], {got, *declared_coding(given)}, {wanted, *declared_coding(original)},
               counted.value_or(std::vector{true}), detail == Detail::kEveryFigure);
  }
  if (has_positions || shapes.empty()) return;
  if (mask_ != kNone) {
    const Value& mask = original_.values[mask_];
    fail("--mask {} has the shape {}, and no output starts with those axes: they are {}. Leave it out.",
         quote(mask.name), to_string(expected.at(mask.key).tensor.shape), list_of(shapes));
  }
  if (slice_) fail("--positions needs an output of three axes or a --mask, but the outputs are {}.", list_of(shapes));
}

std::vector<OutputFigures> OutputSelection::figures(const Tallies& tallies) const {
  std::vector<OutputFigures> all;
  for (size_t i = 0; i < tallies.size(); ++i) {
    const Tally& tally = tallies[i];
    const double rows = tally.wide_rows > 0 ? static_cast<double>(tally.wide_rows) : std::nan("");
    const bool has_numbers = tally.rows > 0 || tally.energies.is_ruined();
    all.push_back({.name = outputs_[i].name,
                   .rows = tally.rows,
                   .sqnr_db = has_numbers ? tally.energies.sqnr_db() : std::nan(""),
                   .cosine = tally.cosines / rows,
                   .least_cosine = tally.wide_rows > 0 ? tally.least_cosine : std::nan(""),
                   .top1_agreement = static_cast<double>(tally.top1) / rows,
                   .top5_agreement = static_cast<double>(tally.top5) / rows,
                   .kl_divergence = tally.divergences / rows});
  }
  return all;
}

}  // namespace biopsy::conversion
