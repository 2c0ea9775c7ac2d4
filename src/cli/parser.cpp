#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "cli/command.h"

namespace biopsy::cli {
namespace {

/// Stores an option's words in its target.
struct Store {
  const Option& option;
  const std::vector<std::string>& words;

  template <typename T>
  T convert(const std::string& word) const {
    if constexpr (std::is_arithmetic_v<T>) {
      const auto number = parse_number<T>(word);
      if (!number)
        fail("{} takes a {}number, not {}.", option.names, std::is_integral_v<T> ? "whole " : "", quote(word));
      return *number;
    } else {
      return word;
    }
  }

  template <typename T>
  void operator()(T* target) const {
    *target = convert<T>(words.back());
  }
  template <typename T>
  void operator()(std::optional<T>* target) const {
    *target = convert<T>(words.back());
  }
  template <typename T>
  void operator()(std::vector<T>* target) const {
    for (const std::string& word : words) target->push_back(convert<T>(word));
  }
  void operator()(bool* /*flag*/) const {}
  void operator()(const std::function<void(size_t)>& choose) const {
    const auto found = std::ranges::find(option.choices, words.back());
    if (found == option.choices.end())
      fail("{} is one of {}, not {}.", option.names, list_of(option.choices), quote(words.back()));
    choose(found - option.choices.begin());
  }
};

template <typename T>
constexpr bool kIsList = false;
template <typename T>
constexpr bool kIsList<std::vector<T>*> = true;

void declare(CLI::App& app, const Option& option) {
  if (bool* const* flag = std::get_if<bool*>(&option.target)) {
    app.add_flag_callback(option.names, [flag] { **flag = true; }, option.help);
    return;
  }
  const auto store = [&option](const CLI::results_t& words) {
    std::visit(Store{option, words}, option.target);
    return true;
  };
  CLI::Option& added = *app.add_option(option.names, store, option.help)->required(option.required);
  added.type_name(option.choices.empty() ? option.value_name : fmt::format("{}", fmt::join(option.choices, "|")));
  if (std::visit([]<typename T>(const T& /*target*/) { return kIsList<T>; }, option.target)) {
    added.expected(1, CLI::detail::expected_max_vector_size)->allow_extra_args()->take_all();
  }
  if (std::holds_alternative<std::optional<std::string>*>(option.target)) added.expected(0, 1);
}

void declare(CLI::App& parent, const Command& command, Console& console, const Command*& chosen) {
  CLI::App& app = *parent.add_subcommand(command.name, command.summary);
  app.footer("Example: " + command.example);
  for (const Option& option : command.options) declare(app, option);
  for (const Command& inner : command.subcommands) declare(app, inner, console, chosen);
  if (!command.run) {
    app.require_subcommand(1);
    return;
  }
  app.add_flag_callback("--json", [&console] { console.json = true; }, "Print the result as JSON");
  app.add_flag_callback("-q,--quiet", [&console] { console.quiet = true; }, "Show no progress");
  app.callback([&] { chosen = &command; });
}

/// The arguments as CLI11 takes them: without the program's name, and last first.
std::vector<std::string> arguments_for(const std::vector<Command>& commands, int argc, char** argv) {
  std::vector<std::string> words(argv + 1, argv + argc);
  const auto command = std::ranges::find(commands, words[0], &Command::name);
  if (command != commands.end() && command->takes_one_dash) {
    for (std::string& word : words) {
      const std::string name = "-" + word.substr(0, word.find('='));
      const bool is_common = name == "--help" || name == "--json" || name == "--quiet";
      if (is_common || std::ranges::contains(command->options, name, &Option::names)) word.insert(0, "-");
    }
  }
  if (command != commands.end() && command->respell) command->respell(words);
  std::ranges::reverse(words);
  return words;
}

}  // namespace

int dispatch(const std::vector<Command>& commands, Console& console, int argc, char** argv) {
  CLI::App app("Cuts a failing neural network down to a small anonymous model that still fails.", "biopsy");
  app.footer("Exit status: 0 done, 1 a negative finding, 2 wrong usage or unusable input.");
  app.set_version_flag("--version", "biopsy " + version());
  app.require_subcommand(1);
  const Command* chosen = nullptr;
  std::vector<std::string> names;
  for (const Command& command : commands) {
    declare(app, command, console, chosen);
    names.push_back(command.name);
  }
  if (argc < 2) {
    fmt::print(stderr, "{}", app.help());
    return kBadInput;
  }
  const std::string first = argv[1];
  const bool is_command = std::ranges::contains(names, first);
  if (!is_command && !first.starts_with('-'))
    fail("there is no command {}. See `biopsy --help`.{}", quote(first), suggest(first, names));
  try {
    app.parse(arguments_for(commands, argc, argv));
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    fail("{}. See `biopsy {}--help`.", error.what(), is_command ? first + " " : "");
  }
  return chosen->run(console);
}

}  // namespace biopsy::cli
