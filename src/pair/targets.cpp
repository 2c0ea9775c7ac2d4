#include "pair/targets.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace biopsy::conversion {

void check_targets(const Targets& targets) {
  if (!std::isfinite(targets.sqnr_db.value_or(0))) fail("--sqnr has to be a number of decibels, such as 25.");
  if (!(std::abs(targets.cosine.value_or(0)) <= 1)) fail("--cosine has to lie between -1 and 1, as 0.999 does.");
  if (const double share = targets.top1.value_or(0); !(share >= 0 && share <= 1)) {
    fail("--top1 has to be a share between 0 and 1, such as 0.99.");
  }
}

std::vector<Gate> gates_for(const Targets& targets, const std::vector<OutputFigures>& figures) {
  std::vector<Gate> gates;
  const auto add = [&](std::string name, std::optional<double> wanted, double OutputFigures::* figure) {
    if (!wanted) return;
    Gate gate = {.figure = std::move(name), .wanted = *wanted, .reached = std::nan("")};
    for (const OutputFigures& output : figures) {
      // An output of another shape has no rows, and so no figure but its SQNR.
      const bool is_ruined = output.sqnr_db == -HUGE_VAL && output.rows == 0 && figure != &OutputFigures::sqnr_db;
      const double reached = is_ruined ? 0 : output.*figure;
      if (std::isnan(reached) || reached >= gate.reached) continue;
      gate.output = output.name;
      gate.reached = reached;
    }
    gates.push_back(std::move(gate));
  };
  add("sqnr", targets.sqnr_db, &OutputFigures::sqnr_db);
  add("cosine", targets.cosine, &OutputFigures::cosine);
  add("top1", targets.top1, &OutputFigures::top1_agreement);
  return gates;
}

bool are_met(const std::vector<Gate>& gates) { return std::ranges::all_of(gates, &Gate::is_met); }

double equivalent_db(const Targets& targets) {
  // How much noise a ranking bears depends on its margins. Few bear more than this.
  constexpr double kForTop1Db = 20;
  const double for_cosine = targets.cosine ? -10 * std::log10(2 * (1 - *targets.cosine)) : -HUGE_VAL;
  return std::max({targets.sqnr_db.value_or(-HUGE_VAL), for_cosine, targets.top1 ? kForTop1Db : -HUGE_VAL});
}

}  // namespace biopsy::conversion
