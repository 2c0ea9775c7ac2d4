#include "run/worker_pool.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "base/resources.h"
#include "base/text.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;

/// The last lines of a log, where a dying runtime says why.
std::string log_tail(const Path& path) {
  if (!fs::exists(path)) return "";
  constexpr uint64_t kLongest = 2000;
  const Bytes log = open_file(path);
  const uint64_t size = std::min(log.size(), kLongest);
  std::vector<std::string> lines = split(log.slice(log.size() - size, size).to_string(), "\r\n");
  std::erase_if(lines, [](const std::string& line) { return line.starts_with("INFO:"); });
  return fmt::format("{}", fmt::join(lines, "\n"));
}

/// The child appends a line at each step, so the file tells how far it got.
Json read_status(const Path& path) {
  Json status = {{"phase", "setup"}};
  for (const std::string& line : split(fs::exists(path) ? read_file(path) : "", "\n")) {
    if (const Json news = Json::parse(line, nullptr, false); news.is_object()) status.update(news);
  }
  return status;
}

Failure failure_from(const Json& reply, const Json& status, const Path& log) {
  Failure failure = {.phase = status["phase"]};
  const int code = reply["exit_code"];
  if (reply["timed_out"]) {
    failure.kind = Failure::Kind::kHang;
  } else if (status.contains("error")) {
    failure.message = trim(status["error"].get<std::string>());
  } else {
    failure.kind = Failure::Kind::kCrash;
    failure.signal = std::max(-code, 0);
    failure.exit_status = std::max(code, 0);
    failure.message = log_tail(log);
  }
  return failure;
}

}  // namespace

WorkerPool::WorkerPool(RunnerSpec spec, const Path& scratch_parent) : spec_(std::move(spec)), scratch_(scratch_parent) {
  for (const std::string_view file : {"worker.py", "npz_files.py"}) {
    write_file(scratch() / file, Bytes(std::string(resource(file))));
  }
  if (spec_.builtin) write_file(scratch() / spec_.builtin->driver, Bytes(std::string(resource(spec_.builtin->driver))));
  idle_.push_back(start_worker(versions_));
}

std::unique_ptr<Process> WorkerPool::start_worker(RuntimeVersions& versions) const {
  Json keys = Json::object();
  for (const auto& [key, value] : spec_.keys) keys[key] = value;
  const Path driver = spec_.builtin ? scratch() / spec_.builtin->driver : fs::absolute(spec_.name);
  const Path log = scratch() / "worker.log";
  const std::string advice = fmt::format(
      "Install it with `{} -m pip install {}`, or choose another Python with BIOPSY_PYTHON or the runner's "
      "python= key.",
      spec_.python, spec_.builtin ? spec_.builtin->package : "numpy");
  std::unique_ptr<Process> worker;
  try {
    worker = std::make_unique<Process>(std::vector<std::string>{spec_.python, scratch() / "worker.py", driver,
                                                                spec_.builtin ? "builtin" : "custom", dump_line(keys)},
                                       log, /*channel=*/true);
  } catch (const Error& error) {
    fail("{}. Runner {} needs Python 3.10 or later; name one with BIOPSY_PYTHON.", error.what(), quote(spec_.name));
  }
  const std::optional<std::string> line = worker->receive();
  if (!line) fail("runner {} did not start in {}:\n{}\n{}", quote(spec_.name), spec_.python, log_tail(log), advice);
  const Json hello = Json::parse(*line);
  if (hello.contains("missing")) {
    fail("runner {} is not installed ({}). {}", quote(spec_.name), hello["missing"].get<std::string>(), advice);
  }
  if (hello.contains("refused")) fail("runner {}: {}.", quote(spec_.to_string()), hello["refused"].get<std::string>());
  versions = {hello["runtime"], hello["python"], hello["numpy"]};
  return worker;
}

std::unique_ptr<Process> WorkerPool::take_worker() {
  {
    const std::scoped_lock lock(mutex_);
    if (!idle_.empty()) {
      std::unique_ptr<Process> worker = std::move(idle_.back());
      idle_.pop_back();
      return worker;
    }
  }
  RuntimeVersions same;
  return start_worker(same);
}

Outcome WorkerPool::run(const CaseFiles& files, const RunLimits& limits) {
  const ScratchFolder folder(scratch());
  const Path outputs = folder.path() / "outputs.npz";
  const Path log = folder.path() / "log";
  const Path status_file = folder.path() / "status";
  std::unique_ptr<Process> worker = take_worker();
  worker->send(dump_line({{"model", fs::absolute(files.model)},
                          {"inputs", fs::absolute(files.inputs)},
                          {"outputs", outputs},
                          {"log", log},
                          {"status", status_file},
                          {"timeout", limits.timeout_seconds},
                          {"least_runs", limits.least_runs},
                          {"most_runs", limits.most_runs},
                          {"most_seconds", limits.most_seconds}}));
  const std::optional<std::string> reply = worker->receive(limits.stop);
  if (!reply) fail("the worker of runner {} has died:\n{}", quote(spec_.name), log_tail(scratch() / "worker.log"));
  {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(worker));
  }

  const Json status = read_status(status_file);
  Outcome result = {.load_seconds = status.value("load_seconds", 0.0),
                    .run_seconds = status.value("run_seconds", std::vector<double>{})};
  if (status["phase"] == "done") {
    result.outputs = read_npz(open_file(outputs));
    return result;
  }
  result.failure = failure_from(Json::parse(*reply), status, log);
  result.beyond_driver = status.value("beyond_driver", false);
  // An exception outside the runtime's own work is no finding about the model.
  if (result.failure->kind == Failure::Kind::kError && status["phase"] != "load" && status["phase"] != "run") {
    fail("runner {} cannot {}: {}", quote(spec_.name),
         status["phase"] == "save" ? "store the outputs" : "start; a driver has to define load(path, **keys)",
         result.failure->message);
  }
  return result;
}

}  // namespace biopsy
