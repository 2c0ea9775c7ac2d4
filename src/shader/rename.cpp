#include "shader/rename.h"

#include <fmt/ranges.h>

#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "shader/template.h"

namespace biopsy {
namespace shader {
namespace {

enum class Kind : uint8_t { kParameter, kObject, kShared, kSize };

struct Symbol {
  Kind kind;
  std::string new_name;
};
using Symbols = std::map<std::string, Symbol, std::less<>>;

Symbols declared_symbols(const Shader& shader) {
  Symbols symbols;
  const auto declare = [&](const std::vector<std::string>& names, Kind kind) {
    for (const std::string& name : names) {
      if (!is_identifier(name)) fail("the declared name {} is not an identifier", quote(name));
      if (!symbols.emplace(name, Symbol{kind, name}).second) fail("the name {} is declared twice", quote(name));
    }
  };
  declare(shader.parameters, Kind::kParameter);
  declare(shader.objects, Kind::kObject);
  declare(shader.shared, Kind::kShared);
  for (const std::string& object : shader.objects) {
    for (const char* suffix : kSizeSuffixes) symbols.emplace(object + suffix, Symbol{Kind::kSize, object + suffix});
  }
  return symbols;
}

/// Two things that had different names must not end up with the same one.
void check_collisions(const Symbols& symbols, const std::vector<Block>& blocks, std::string_view source) {
  std::map<std::string_view, std::string_view> owners;
  for (const auto& [name, symbol] : symbols) {
    if (symbol.new_name != name && is_built_in(symbol.new_name)) {
      fail("{} would collide with the built-in name {}", quote(name), quote(symbol.new_name));
    }
    if (const auto [owner, is_new] = owners.emplace(symbol.new_name, name); !is_new) {
      fail("{} and {} would collide: both would be named {}", quote(owner->second), quote(name),
           quote(symbol.new_name));
    }
  }
  for (const Block& block : blocks) {
    if (symbols.contains(block.name) || !owners.contains(block.name)) continue;
    fail_at(source, block, fmt::format("would collide with the new name of {}", quote(owners[block.name])));
  }
}

/// `name`, `name.field`, `name[index]` or `name[index].field`
std::string rewrite_variable(std::string_view source, const Block& block, const std::string& new_name) {
  const std::string_view text = block.text;
  // The delegate trims nothing here, and looks for a bracket before it looks for a dot.
  if (text.substr(0, text.find(text.contains('[') ? '[' : '.')) != block.name) {
    fail_at(source, block, "is not of the form name[index].field, with no spaces around the name");
  }
  std::string_view rest = text.substr(block.name.size());
  if (rest.starts_with("[]") && rest.rfind(']') == 1) rest.remove_prefix(2);
  return new_name + std::string(rest);
}

/// `name[i,j]` or `name[i,j] = value`
std::string rewrite_object(std::string_view source, const Block& block, const std::string& new_name) {
  const size_t equals = block.text.find('=');
  const std::string_view element = trim(block.text.substr(0, equals)).substr(block.name.size());
  const std::string_view value = equals == std::string_view::npos ? "" : trim(block.text.substr(equals + 1));
  if (!element.starts_with('[') && trim(element).starts_with('[')) {
    fail_at(source, block, "has a space before the bracket, so the delegate would not find the object");
  }
  if (!element.starts_with('[') || !element.ends_with(']')) {
    fail_at(source, block, "names an object, but is neither name[i,j] nor name[i,j] = value");
  }
  if (value.starts_with('=')) {
    fail_at(source, block, "has ==, which the delegate takes for a write. Compare outside the block");
  }
  std::vector<std::string> indices = split(element.substr(1, element.size() - 2), ",");
  std::erase_if(indices, [](const std::string& index) { return trim(index).empty(); });
  return fmt::format("{}[{}]{}{}", new_name, fmt::join(indices, ","), value.empty() ? "" : " = ", value);
}

std::string rewrite(std::string_view source, const std::vector<Block>& blocks, const Symbols& symbols) {
  std::string result;
  size_t copied = 0;
  for (const Block& block : blocks) {
    const auto found = symbols.find(block.name);
    if (found == symbols.end() || found->second.kind == Kind::kShared) continue;
    const auto& [kind, new_name] = found->second;
    result += source.substr(copied, block.offset + 1 - copied);
    result += (kind == Kind::kObject ? rewrite_object : rewrite_variable)(source, block, new_name);
    copied = block.offset + 1 + block.text.size();
  }
  return result += source.substr(copied);
}

Shader rename_declared(const Shader& shader, const NameFunction& new_name) {
  Symbols symbols = declared_symbols(shader);
  const std::vector<Block> blocks = find_blocks(shader.source);
  Shader result = shader;
  for (auto* names : {&result.parameters, &result.objects}) {
    for (std::string& name : *names) {
      const std::string old = std::exchange(name, new_name(name));
      if (!is_identifier(name)) fail("{} would become {}, which is not an identifier", quote(old), quote(name));
      symbols.at(old).new_name = name;
      for (const char* suffix : kSizeSuffixes) {
        const auto size = symbols.find(old + suffix);
        if (size != symbols.end() && size->second.kind == Kind::kSize) size->second.new_name = name + suffix;
      }
    }
  }
  check_collisions(symbols, blocks, shader.source);
  result.source = rewrite(shader.source, blocks, symbols);
  return result;
}

}  // namespace

void check(const Shader& shader) { rewrite(shader.source, find_blocks(shader.source), declared_symbols(shader)); }

std::vector<std::string> undeclared_names(const Shader& shader) {
  const Symbols symbols = declared_symbols(shader);
  std::set<std::string_view> seen;
  std::vector<std::string> lines;
  for (const Block& block : find_blocks(shader.source)) {
    if (symbols.contains(block.name) || is_built_in(block.name) || !seen.insert(block.name).second) continue;
    lines.push_back(fmt::format("{}: {} is not declared, so it keeps its name", position(shader.source, block.offset),
                                quote(block.name)));
  }
  return lines;
}

}  // namespace shader

Shader rename(const Shader& shader, const NameFunction& new_name) {
  return shader::rename_declared(
      shader, [&](const std::string& name) { return shader::is_built_in(name) ? name : new_name(name); });
}

Shader merge(const Shader& target, const Shader& incoming) {
  shader::check(target);
  std::set<std::string> taken(target.parameters.begin(), target.parameters.end());
  taken.insert(target.objects.begin(), target.objects.end());
  size_t counter = taken.size();
  const Shader renamed = shader::rename_declared(incoming, [&](const std::string& name) {
    std::string candidate = name;
    while (!taken.insert(candidate).second) candidate = name + std::to_string(counter++);
    return candidate;
  });
  Shader result = target;
  result.source = fmt::format("{{\n{}\n}}\n{{\n{}\n}}\n", target.source, renamed.source);
  result.parameters.append_range(renamed.parameters);
  result.objects.append_range(renamed.objects);
  return result;
}

}  // namespace biopsy
