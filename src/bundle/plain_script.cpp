#include "bundle/plain_script.h"

#include <algorithm>

#include "base/file.h"
#include "base/scratch.h"
#include "bundle/script.h"

namespace biopsy {
namespace {

ScriptRequest request_for(const ReproContent& content) {
  const Case& subject = content.subject;
  ScriptRequest request = {.graph = subject.graph, .message = content.judgement.failure->message};
  for (const NamedDatum& input : input_arrays(subject.graph, subject.values)) {
    request.inputs.push_back(input.datum.tensor);
  }
  std::ranges::copy_if(subject.runner.keys, std::back_inserter(request.keys),
                       [&](const auto& key) { return !subject.runner.is_local(key); });
  const Json criterion = script_criterion(content);
  for (const Json& rules : criterion.at("outputs")) {
    for (const Json& rule : rules) {
      request.rtol = std::max(request.rtol, rule.at("rtol").get<double>());
      request.atol = std::max(request.atol, rule.at("atol").get<double>());
    }
  }
  return request;
}

/// A script that fails before its model is set up, or with another exception, shows some other fault.
bool ends_like(const Outcome& outcome, const Failure& failure) {
  if (outcome.failure || outcome.status == 0 || !outcome.log.contains(kScriptIsSetUp)) return false;
  if (failure.kind == Failure::Kind::kCrash) return outcome.status != 1;
  if (failure.kind != Failure::Kind::kError) return outcome.log.contains("AssertionError");
  return outcome.log.contains(failure.message.substr(0, failure.message.find(':')));
}

}  // namespace

PlainScript find_plain_script(const ReproContent& content, Executor& executor) {
  constexpr double kImportSeconds = 120;
  const Failure& failure = *content.judgement.failure;
  const Side& runner = content.subject.runner;
  const bool ends_by_itself = !was_stopped(failure) && !is_cost(failure);
  if (runner.leeway() != Side::Leeway::kNone || !runner.builtin || !ends_by_itself || !content.subject.earlier.empty())
    return {};
  PlainScript script;
  for (std::string& text : content.subject.graph.format->plain_scripts(request_for(content))) {
    const ScratchFolder scratch(executor.scratch());
    std::filesystem::copy(content.subject.file.parent_path(), scratch.path());
    write_file(scratch.path() / PlainScript::kFile, Bytes(text));
    const Outcome outcome =
        executor.run_script(runner, scratch.path() / content.subject.file.filename(), {std::string(PlainScript::kFile)},
                            content.timeout_seconds + kImportSeconds);
    script = {std::move(text), ends_like(outcome, failure)};
    if (script.shows_failure) break;
  }
  return script;
}

}  // namespace biopsy
