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

Json as_object(const Properties& keys) {
  Json object = Json::object();
  for (const auto& [key, value] : keys) object[key] = value;
  return object;
}

Failure failure_from(const Json& status, const Path& log) {
  Failure failure = {.phase = status["phase"]};
  const int code = status["exit_code"];
  if (status["timed_out"]) {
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
  const Json keys = as_object(spec_.keys);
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
  versions = {hello["runtime"], hello["python"], hello["numpy"], hello["tracker_fields"]};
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

Json WorkerPool::perform(Json job, const Path& folder, const RunLimits& limits) {
  job.update({{"log", folder / "log"}, {"status", folder / "status"}, {"timeout", limits.timeout_seconds}});
  std::unique_ptr<Process> worker = take_worker();
  worker->send(dump_line(job));
  const std::optional<std::string> reply = worker->receive(limits.stop);
  if (!reply) fail("the worker of runner {} has died:\n{}", quote(spec_.name), log_tail(scratch() / "worker.log"));
  {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(worker));
  }
  Json status = read_status(folder / "status");
  status.update(Json::parse(*reply));
  return status;
}

Json WorkerPool::ask_for_variations(double timeout_seconds) {
  const ScratchFolder folder(scratch());
  const Json status = perform({{"keys", as_object(spec_.keys)}}, folder.path(), {.timeout_seconds = timeout_seconds});
  if (status["phase"] == "done") return status["variations"];
  const Failure failure = failure_from(status, folder.path() / "log");
  fail("{}", failure.kind == Failure::Kind::kError ? printable(failure.message) : "it " + describe(failure));
}

Outcome WorkerPool::run(const CaseFiles& files, const Properties& keys, const RunLimits& limits) {
  const ScratchFolder folder(scratch());
  const Path outputs = folder.path() / "outputs.npz";
  const Json status = perform({{"keys", as_object(keys)},
                               {"model", fs::absolute(files.model)},
                               {"inputs", fs::absolute(files.inputs)},
                               {"outputs", outputs},
                               {"least_runs", limits.least_runs},
                               {"most_runs", limits.most_runs},
                               {"most_seconds", limits.most_seconds}},
                              folder.path(), limits);
  Outcome result = {.load_seconds = status.value("load_seconds", 0.0),
                    .run_seconds = status.value("run_seconds", std::vector<double>{})};
  if (status["phase"] == "done") {
    result.outputs = read_npz(open_file(outputs));
    return result;
  }
  result.failure = failure_from(status, folder.path() / "log");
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
