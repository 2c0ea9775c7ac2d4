#include "pair/port_options.h"

#include <algorithm>
#include <cctype>
#include <numeric>

#include "base/error.h"
#include "base/text.h"
#include "graph/format.h"
#include "pair/coding.h"

namespace biopsy::conversion {
namespace {

struct Port {
  ValueId id = kNone;
  std::string name;
  size_t position = 0;
  const Value* value = nullptr;
};

std::vector<Port> ports_of(const Graph& graph, const std::vector<ValueId>& ids, std::string_view kind) {
  std::vector<Port> ports;
  for (const std::string& name : port_names(graph, ids, kind)) {
    const ValueId id = ids[ports.size()];
    ports.push_back({id, name, ports.size(), &graph.values[id]});
  }
  return ports;
}

/// Without what TensorFlow's tools put around a name, and without the marks that they replace.
std::string stem_of(std::string_view name) {
  constexpr std::string_view kPrefix = "serving_default_";
  if (name.starts_with(kPrefix)) name.remove_prefix(kPrefix.size());
  for (const std::string_view suffix : {":0", "__0"}) {
    if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
  }
  std::string stem(name);
  std::erase_if(stem, [](unsigned char letter) { return std::ispunct(letter) != 0; });
  return stem;
}

/// Precision and quantisation say nothing, since a conversion changes those.
bool are_of_one_kind(const Value& first, const Value& second) {
  if (first.type.kind == Type::Kind::kUnknown || second.type.kind == Type::Kind::kUnknown) return true;
  return first.type.kind == second.type.kind &&
         declared_coding(first).has_value() == declared_coding(second).has_value();
}

using Dims = std::vector<Dim>;

bool may_be_equal(const Dims& first, const Dims& second) {
  return std::ranges::equal(first, second,
                            [](const Dim& a, const Dim& b) { return !a.known() || !b.known() || a.size == b.size; });
}

bool may_be_equal_but_for_ones(Dims first, Dims second) {
  if (std::ranges::all_of(first, &Dim::known) && std::ranges::all_of(second, &Dim::known)) {
    for (Dims* dims : {&first, &second}) std::erase_if(*dims, [](const Dim& dim) { return dim.size == 1; });
    return may_be_equal(first, second);
  }
  const size_t rank = std::max(first.size(), second.size());
  for (Dims* dims : {&first, &second}) dims->insert(dims->begin(), rank - dims->size(), Dim{1});
  return may_be_equal(first, second);
}

/// The order of the axes that are not 1. Layouts that share it hold the same bytes.
Axes effect_of(const Axes& axes, const Dims& dims) {
  Axes order(dims.size());
  std::ranges::iota(order, 0);
  order = permuted(order, axes);
  std::erase_if(order, [&](size_t axis) { return dims[axis].size == 1; });
  return order;
}

/// The usual layouts that fit both types, or else any that do.
std::vector<Axes> layouts_between(const Type& converted, const Type& original, bool expects_move) {
  constexpr size_t kHighestRank = 5;
  if (!converted.dims || !original.dims) return {{}};
  const Dims& dims = *original.dims;
  std::vector<Axes> layouts;
  const auto offer = [&](const Axes& axes) {
    const auto is_alike = [&](const Axes& other) { return effect_of(other, dims) == effect_of(axes, dims); };
    if (may_be_equal_but_for_ones(permuted(dims, axes), *converted.dims) && std::ranges::none_of(layouts, is_alike)) {
      layouts.push_back(axes);
    }
  };
  offer({});
  if (dims.size() > 2 && (layouts.empty() || expects_move)) {
    offer(channels_last(dims.size()));
    offer(inverse(channels_last(dims.size())));
  }
  if (!layouts.empty() || dims.size() > kHighestRank) return layouts;
  Axes axes(dims.size());
  std::ranges::iota(axes, 0);
  while (std::ranges::next_permutation(axes).found) offer(axes);
  return layouts;
}

/// What may follow the original's name in --port, such as ":0,2,3,1".
std::optional<Axes> parse_axes(std::string_view text, const Type& original) {
  if (text.empty()) return Axes();
  if (!text.starts_with(':')) return std::nullopt;
  Axes axes;
  for (const std::string& word : split(text.substr(1), ",")) axes.push_back(parse_number<size_t>(word).value_or(-1));
  const bool has_rank = !axes.empty() && (!original.dims || original.dims->size() == axes.size());
  const auto all = std::views::iota(size_t{0}, axes.size());
  return has_rank && std::ranges::is_permutation(axes, all) ? std::optional(axes) : std::nullopt;
}

/// The inputs, or the outputs, of both models. A port leaves its list once its partner is known.
class Matchmaker {
 public:
  Matchmaker(const Graph& converted, const Graph& original, std::string_view kind)
      : kind_(kind),
        is_across_(converted.format != original.format),
        expects_move_(converted.format->keeps_channels_last() != original.format->keeps_channels_last()),
        ports_(ports_of(converted, kind == "input" ? converted.required_inputs() : converted.main().outputs, kind)),
        others_(ports_of(original, kind == "input" ? original.required_inputs() : original.main().outputs, kind)) {}

  /// False if the text names no two ports of this kind. Names may hold any of its marks.
  bool take(std::string_view given) {
    for (const Port& port : ports_) {
      for (const Port& other : others_) {
        const std::string start = port.name + "=" + other.name;
        const auto axes =
            given.starts_with(start) ? parse_axes(given.substr(start.size()), other.value->type) : std::nullopt;
        if (!axes) continue;
        settle(port, other, *axes);
        return true;
      }
    }
    return false;
  }

  std::string describe() const {
    return fmt::format("{}s {} against {}", kind_, list_of(quoted_names(ports_)), list_of(quoted_names(others_)));
  }

  std::vector<PortLink> options() && {
    // A name that a nameless port is given says only where it stands.
    pair_where([&](const Port& port, const Port& other) {
      return port.name == other.name && !(is_across_ && port.value->name.empty());
    });
    if (is_across_) {
      pair_where([&](const Port& port, const Port& other) {
        return !port.value->name.empty() && stem_of(port.name) == stem_of(other.name) && !layouts(port, other).empty();
      });
      offer_all_that_fit();
    } else {
      pair_by_type_or_position();
    }
    std::ranges::stable_sort(options_, {}, &Option::first);
    return std::views::values(options_) | std::ranges::to<std::vector>();
  }

 private:
  using Option = std::pair<size_t, PortLink>;  // With the converted port's position.

  static std::vector<std::string> quoted_names(const std::vector<Port>& ports) {
    std::vector<std::string> names;
    names.reserve(ports.size());
    for (const Port& port : ports) names.push_back(quote(port.name));
    return names;
  }

  std::vector<Axes> layouts(const Port& port, const Port& other) const {
    const Type& type = port.value->type;
    const Type& original = other.value->type;
    if (!are_of_one_kind(*port.value, *other.value)) return {};
    if (is_across_) return layouts_between(type, original, expects_move_);
    return std::vector<Axes>(!type.dims || !original.dims || may_be_equal(*type.dims, *original.dims) ? 1 : 0);
  }

  void offer(const Port& port, const Port& other, const std::vector<Axes>& layouts) {
    for (const Axes& axes : layouts) {
      options_.push_back({port.position, {port.id, other.id, port.name, other.name, axes}});
    }
  }

  /// If their types do not fit, running them will say how.
  void settle(Port port, Port other, const Axes& axes = {}) {  // NOLINT(performance-unnecessary-value-param)
    const std::vector<Axes> fitting = axes.empty() ? layouts(port, other) : std::vector<Axes>();
    offer(port, other, fitting.empty() ? std::vector<Axes>{axes} : fitting);
    std::erase_if(ports_, [&](const Port& one) { return one.position == port.position; });
    std::erase_if(others_, [&](const Port& one) { return one.position == other.position; });
  }

  template <typename Test>
  void pair_where(const Test& go_together) {
    for (const Port& port : std::vector(ports_)) {
      const auto suits = [&](const Port& other) { return go_together(port, other); };
      if (std::ranges::count_if(others_, suits) != 1) continue;
      const Port& other = *std::ranges::find_if(others_, suits);
      keeps_order_ &= other.position == port.position;
      settle(port, other);
    }
  }

  void offer_all_that_fit() {
    if (ports_.size() == 1 && others_.size() == 1) return settle(ports_[0], others_[0]);
    for (const Port& port : ports_) {
      for (const Port& other : others_) offer(port, other, layouts(port, other));
    }
  }

  /// `others_` in the order of `ports_`, if the type of each port suits just one of them.
  std::optional<std::vector<Port>> partners_by_type() const {
    std::vector<Port> partners;
    for (const Port& port : ports_) {
      const auto suits = [&](const Port& other) { return !layouts(port, other).empty(); };
      if (std::ranges::count_if(others_, suits) != 1) return std::nullopt;
      const Port& partner = *std::ranges::find_if(others_, suits);
      if (std::ranges::contains(partners, partner.position, &Port::position)) return std::nullopt;
      partners.push_back(partner);
    }
    return partners;
  }

  void pair_by_type_or_position() {
    if (ports_.empty() || (others_.empty() && kind_ == "input")) return;
    if (ports_.size() != others_.size()) {
      fail(
          "the {}s of the two models match neither by name nor in number. Left over are the {}. Pair them with --port "
          "CONVERTED=ORIGINAL.",
          kind_, describe());
    }
    const std::optional<std::vector<Port>> by_type = partners_by_type();
    std::vector<PortLink> links;
    for (const auto& [port, other] : std::views::zip(ports_, by_type ? *by_type : others_)) {
      offer(port, other, {{}});
      links.push_back(options_.back().second);
    }
    if (by_type || keeps_order_ || links.size() == 1) return;
    fail_as_ambiguous(
        links, kind_,
        fmt::format("their types do not tell, and the two models list their other {}s in different places", kind_));
  }

  std::string_view kind_;
  bool is_across_;
  bool expects_move_;
  bool keeps_order_ = true;
  std::vector<Port> ports_;
  std::vector<Port> others_;
  std::vector<Option> options_;
};

}  // namespace

PortOptions port_options(const Graph& converted, const Graph& original, const std::vector<std::string>& given) {
  Matchmaker inputs(converted, original, "input");
  Matchmaker outputs(converted, original, "output");
  for (const std::string& text : given) {
    if (inputs.take(text) || outputs.take(text)) continue;
    fail(
        "--port {} is not CONVERTED=ORIGINAL, with an order of all axes such as :0,2,3,1 or without. Unpaired are the "
        "{}, and the {}.",
        quote(text), inputs.describe(), outputs.describe());
  }
  return {std::move(inputs).options(), std::move(outputs).options()};
}

}  // namespace biopsy::conversion
