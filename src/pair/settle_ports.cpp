#include "pair/settle_ports.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "pair/likeness.h"

namespace biopsy::conversion {
namespace {

/// Two models' values on one sample, under one pairing of their inputs.
struct Attempt {
  size_t pairing = 0;
  std::shared_ptr<const Pair::Member> converted;
  std::shared_ptr<const Pair::Member> original;
  double evidence = 0;
};

/// A faulty model has wrong outputs under every pairing, so it is the values before the fault that tell.
double evidence_in(const Pair::Member& converted, Likeness& likeness) {
  double evidence = 0;
  for (ValueId id = 0; id < std::ssize(converted.graph().values); ++id) {
    if (!converted.is_activation(id) || converted.only_moves(id)) continue;
    const Glimpse glimpse = glimpse_of(*converted.first_tensor(id), converted.coding(id));
    evidence += likeness.closest(glimpse, [](ValueId /*original*/) { return false; }).weight();
  }
  return evidence;
}

double sqnr_at(const Ports& ports, const PortLink& output, const Attempt& attempt) {
  const Tensor* got = attempt.converted->first_tensor(output.converted);
  const Tensor* wanted = attempt.original->first_tensor(output.original);
  if (got == nullptr || wanted == nullptr || wanted->strings) return -HUGE_VAL;
  return energies_of(ports.translated(output, {.tensor = *got}).tensor, attempt.original->coding(output.original),
                     *wanted, attempt.original->coding(output.original))
      .sqnr_db();
}

bool has_exact_outputs(const Ports& ports, const Attempt& attempt) {
  return std::ranges::all_of(ports.outputs, [&](const PortLink& output) {
    return std::ranges::any_of(ports.output_options, [&](const PortLink& option) {
      return option.converted == output.converted && sqnr_at(ports, option, attempt) >= kExactAcrossFormatsDb;
    });
  });
}

bool have_same_outputs(const Attempt& first, const Attempt& second) {
  const Graph& graph = first.converted->graph();
  return are_identical(output_arrays(graph, first.converted->model.values),
                       output_arrays(graph, second.converted->model.values));
}

bool is_same(const PortLink& first, const PortLink& second) {
  return first.converted == second.converted && first.original == second.original && first.axes == second.axes;
}

/// The links of `links` that `others` lacks.
std::vector<PortLink> without(std::vector<PortLink> links, const std::vector<PortLink>& others) {
  std::erase_if(links,
                [&](const PortLink& link) { return std::ranges::any_of(others, std::bind_front(is_same, link)); });
  return links;
}

class Settler {
 public:
  Settler(Checker& checker, const Case& converted, const Case& original, PairedSamples& samples, double timeout_seconds)
      : checker_(checker),
        converted_(converted),
        original_(original),
        samples_(samples),
        ports_(samples.ports),
        timeout_seconds_(timeout_seconds) {}

  /// Returns the links that the data has decided.
  std::vector<PortLink> run() && {
    const std::optional<Attempt> best = choose_inputs();
    ports_.inputs = ports_.input_pairings[best ? best->pairing : 0];
    if (!best) return {};  // Comparing them will tell what fails.
    for (const std::vector<PortLink>& other : ports_.input_pairings) {
      decided_.append_range(without(without(ports_.inputs, other), decided_));
    }
    choose_outputs(*best);
    return std::move(decided_);
  }

 private:
  std::shared_ptr<const Pair::Member> recorded(const Case& model, const Recording& inputs) const {
    auto values = with_activations(checker_, model, inputs, timeout_seconds_);
    return values ? std::make_shared<const Pair::Member>(std::move(*values)) : nullptr;
  }

  std::optional<Attempt> attempt(size_t pairing) {
    ports_.inputs = ports_.input_pairings[pairing];
    Recording of_converted;
    Recording of_original;
    try {
      of_converted = samples_.for_first(0);
      of_original = samples_.for_second(0);
    } catch (const Error&) {
      return std::nullopt;  // The sample's sizes rule it out.
    }
    if (!last_original_ || samples_.suit_first()) {
      last_original_ = recorded(original_, of_original);
      if (!last_original_) return std::nullopt;
      likeness_.emplace(*last_original_);
    }
    const auto converted = recorded(converted_, of_converted);
    if (!converted) return std::nullopt;
    const bool has_rival = ports_.input_pairings.size() > 1;
    return Attempt{pairing, converted, last_original_, has_rival ? evidence_in(*converted, *likeness_) : 0};
  }

  std::optional<Attempt> choose_inputs() {
    // One value that is clearly found under one pairing, and not under the other.
    constexpr double kLeastLead = 10;
    std::vector<Attempt> leaders;
    for (size_t pairing = 0; pairing < ports_.input_pairings.size(); ++pairing) {
      std::optional<Attempt> tried = attempt(pairing);
      if (!tried) continue;
      if (has_exact_outputs(ports_, *tried)) return tried;
      leaders.push_back(std::move(*tried));
      std::ranges::stable_sort(leaders, std::greater(), &Attempt::evidence);
      const double most = leaders[0].evidence;
      std::erase_if(leaders, [&](const Attempt& one) { return one.evidence < most - kLeastLead; });
    }
    if (leaders.empty()) return std::nullopt;
    const std::vector<PortLink>& best = ports_.input_pairings[leaders[0].pairing];
    if (ports_.input_pairings.size() == Ports::kMostPairings) {
      fail_as_ambiguous(without(best, ports_.input_pairings.back()), "input",
                        "there are too many ways to try them all");
    }
    for (const Attempt& rival : leaders) {
      if (have_same_outputs(rival, leaders[0])) continue;
      std::vector<PortLink> options = without(best, ports_.input_pairings[rival.pairing]);
      options.append_range(without(ports_.input_pairings[rival.pairing], best));
      fail_as_ambiguous(options, "input", "neither types nor data tell");
    }
    return leaders[0];
  }

  void choose_outputs(const Attempt& attempt) {
    constexpr double kLikeDb = 6;
    std::vector<std::pair<double, PortLink>> open;
    open.reserve(ports_.output_options.size());
    for (const PortLink& option : ports_.output_options) open.emplace_back(sqnr_at(ports_, option, attempt), option);
    std::ranges::stable_sort(open, std::greater(), &std::pair<double, PortLink>::first);
    std::vector<PortLink> chosen;
    while (!open.empty()) {
      auto [sqnr_db, link] = open[0];
      const auto is_rival = [&](const auto& entry) {
        return entry.second.converted == link.converted || entry.second.original == link.original;
      };
      const auto rivals = open | std::views::filter(is_rival) | std::views::values | std::ranges::to<std::vector>();
      const auto is_other_port = [&](const PortLink& rival) {
        return rival.converted != link.converted || rival.original != link.original;
      };
      if (sqnr_db < kLikeDb && std::ranges::any_of(rivals, is_other_port)) {
        fail_as_ambiguous(rivals, "output", "their types do not tell, and their numbers have nothing in common");
      }
      link.is_layout_open = sqnr_db < kLikeDb && rivals.size() > 1;
      if (rivals.size() > 1 && !link.is_layout_open) decided_.push_back(link);
      std::erase_if(open, is_rival);
      chosen.push_back(std::move(link));
    }
    const std::vector<ValueId>& order = ports_.converted.main().outputs;
    std::ranges::sort(chosen, {}, [&](const PortLink& link) { return std::ranges::find(order, link.converted); });
    ports_.outputs = std::move(chosen);
  }

  Checker& checker_;
  const Case& converted_;
  const Case& original_;
  PairedSamples& samples_;
  Ports& ports_;
  double timeout_seconds_;
  std::shared_ptr<const Pair::Member> last_original_;
  std::optional<Likeness> likeness_;
  std::vector<PortLink> decided_;
};

}  // namespace

std::vector<std::string> settle_ports(Checker& checker, const Case& converted, const Case& original,
                                      PairedSamples& samples, double timeout_seconds) {
  const Ports& ports = samples.ports;
  if (ports.input_pairings.size() == 1 && ports.output_options.size() == ports.outputs.size()) return {};
  checker.set_stage("pairing ports");
  const std::vector<PortLink> decided = Settler(checker, converted, original, samples, timeout_seconds).run();
  if (decided.empty()) return {};
  return {fmt::format("names and types leave ports open, so they were paired by their data: {}",
                      fmt::join(decided | std::views::transform(to_flag), " "))};
}

}  // namespace biopsy::conversion
