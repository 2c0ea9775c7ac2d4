#include "exec/worker_pool.h"

#include <algorithm>
#include <limits>
#include <thread>

#include "base/error.h"
#include "base/text.h"
#include "exec/executor.h"
#include "exec/variations.h"
#include "formats/numpy/value_file.h"

namespace biopsy {
namespace {

using namespace std::chrono_literals;

/// Adds one to a count for as long as it lives.
class Counted {
 public:
  explicit Counted(size_t& count) : count_(++count) {}
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { --count_; }

 private:
  size_t& count_;
};

Json as_object(const Properties& keys) {
  Json object = Json::object();
  for (const auto& [key, value] : keys) object[key] = value;
  return object;
}

Failure failure_from(const Json& news) {
  Failure failure = {.phase = news["phase"]};
  const int code = news["exit_code"];
  if (news["timed_out"]) {
    failure.kind = Failure::Kind::kHang;
  } else if (news.contains("stopped_at_bytes")) {
    failure.kind = Failure::Kind::kMemory;
  } else if (news.contains("error")) {
    failure.message = trim(news["error"].get<std::string>());
  } else {
    failure.kind = Failure::Kind::kCrash;
    failure.signal = std::max(-code, 0);
    failure.exit_status = std::max(code, 0);
    failure.message = log_tail(news["log"].get<std::string>());
  }
  return failure;
}

[[noreturn]] void refuse(const Side& runner, const Json& news) {
  const Failure failure = failure_from(news);
  if (failure.kind != Failure::Kind::kError) {
    fail("{} {} cannot start, before it has seen the model: it {}.\n{}", runner.noun(), quote(runner.to_string()),
         failure.kind == Failure::Kind::kHang ? "hangs" : "crashes", failure.message);
  }
  if (!runner.builtin) fail("{} {} cannot start: {}", runner.noun(), quote(runner.name), failure.message);
  std::string reason = failure.message.substr(std::min(failure.message.find(": ") + 2, failure.message.size()));
  fail("{} {}: {}{}", runner.noun(), quote(runner.to_string()), reason, reason.ends_with('.') ? "" : ".");
}

}  // namespace

WorkerPool::WorkerPool(Side runner, const Path& scratch_parent, std::function<double()> seconds_left)
    : runner_(std::move(runner)), scratch_(scratch_parent), seconds_left_(std::move(seconds_left)) {
  free_.emplace_back(runner_, scratch_.path());
}

std::string WorkerPool::advice() const {
  const std::string_view package = runner_.builtin ? runner_.builtin->package : "numpy";
  const bool is_here = runner_.via.empty();
  return fmt::format("Install it{} with `{} -m pip install {}`, or choose another Python with {}the {}'s python= key.",
                     is_here ? "" : " there", runner_.python, package, is_here ? "BIOPSY_PYTHON or " : "",
                     runner_.noun());
}

void WorkerPool::keep_to_deadline() const {
  constexpr double kSecondsToReply = 2;  // A job's own timeout ends with the deadline.
  check_interrupt();
  if (!runner_.via.empty() && seconds_left_() < -kSecondsToReply) throw OutOfBudget();
}

void WorkerPool::handle_failed_start(const Worker& worker) {
  constexpr int kMostFailedStarts = 7;  // The pauses between them add up to half a minute.
  if (runner_.via.empty()) {
    fail("{} {} did not start in {}:\n{}\n{}", runner_.noun(), quote(runner_.name), runner_.python, worker.complaint(),
         advice());
  }
  if (hello_.is_null()) {
    fail(
        "--via {} did not start {} there:\n{}\nThe command has to work without asking anything, and to pass standard "
        "input on. Name the other machine's Python, 3.10 or later, with the runner's python= key.",
        quote(runner_.via), runner_.python, worker.complaint());
  }
  // While others work, the other side may simply take no more.
  if (failed_starts_ >= kMostFailedStarts && busy_ == 0) {
    fail("the connection through {} is lost, and cannot be made again:\n{}\nA search goes on later with --resume.",
         quote(runner_.via), worker.complaint());
  }
  next_start_ = Clock::now() + 250ms * (1 << std::min(failed_starts_++, kMostFailedStarts));
}

/// Here a busy worker has left a copy of itself, or is about to.
bool WorkerPool::wants_another_worker() const {
  return free_.size() < waiting_ && Clock::now() >= next_start_ && (busy_ == 0 || !runner_.via.empty());
}

/// A copy is forked in a millisecond, where a start would import the runtime again. Only an idle worker can do that, so
/// the last one is asked as it is given its job.
void WorkerPool::order_spare(Worker& worker) {
  const std::scoped_lock lock(mutex_);
  if (!free_.empty() || !runner_.via.empty()) return;
  worker.copy_with_next_job([this, &worker](Channel channel) {
    const std::scoped_lock again(mutex_);
    free_.emplace_back(worker, std::move(channel));
  });
}

/// Empty if there is none yet.
WorkerPool::Lease WorkerPool::find_ready_worker() {
  Lease lease;
  for (auto worker = free_.begin(); worker != free_.end(); ++worker) {
    try {
      if (!worker->is_ready()) continue;
    } catch (const ChannelClosed&) {
      lease.splice(lease.end(), free_, worker);
      handle_failed_start(lease.front());
      return {};
    }
    lease.splice(lease.end(), free_, worker);
    const Json& hello = lease.front().hello();
    if (hello.contains("missing")) {
      fail("{} {} is not installed ({}). {}", runner_.noun(), quote(runner_.name), hello["missing"].get<std::string>(),
           advice());
    }
    if (hello_.is_null()) hello_ = hello;
    failed_starts_ = 0;
    ++busy_;
    return lease;
  }
  if (wants_another_worker()) free_.emplace_back(runner_, scratch_.path());
  return lease;
}

/// Takes whichever is first, a new worker or one that ends its job: a cluster's queue may never admit the new one.
WorkerPool::Lease WorkerPool::take_worker(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const Counted in_line(waiting_);
  while (true) {
    if (Lease lease = find_ready_worker(); !lease.empty()) return lease;
    if (stop.stop_requested()) throw Cancelled();
    try {
      keep_to_deadline();
    } catch (const OutOfBudget&) {
      if (hello_.is_null()) fail("--max-time ran out before {} had started a worker.", quote(runner_.via));
      throw;
    }
    lock.unlock();
    std::this_thread::sleep_for(1ms);
    lock.lock();
  }
}

Json WorkerPool::perform(const WorkerJob& work, const Path& folder, bool keeps_a_spare) {
  constexpr int kMostTries = 2;  // And the executor tries twice.
  for (int tries = 1;; ++tries) {
    Lease lease = take_worker(work.stop);
    if (keeps_a_spare) order_spare(lease.front());
    const auto end_lease = [&](bool is_sound) {
      const std::scoped_lock lock(mutex_);
      --busy_;
      if (is_sound) free_.splice(free_.begin(), lease);  // First, since it has the most weights already.
    };
    Json news;
    try {
      news = lease.front().perform(work, folder, [&] { keep_to_deadline(); });
    } catch (const ChannelClosed&) {
      end_lease(/*is_sound=*/false);
      const std::string complaint = lease.front().complaint();
      if (runner_.via.empty()) {
        throw MachineFault(fmt::format("the worker of runner {} has died:\n{}", quote(runner_.name), complaint));
      }
      if (tries < kMostTries) continue;
      throw MachineFault(fmt::format("the connection through {} was lost again and again during one run:\n{}",
                                     quote(runner_.via), complaint));
    } catch (...) {
      end_lease(/*is_sound=*/false);
      throw;
    }
    end_lease(/*is_sound=*/true);
    if (work.stop.stop_requested()) throw Cancelled();
    return news;
  }
}

RuntimeVersions WorkerPool::describe(const Side& runner) {
  // A search tries many values of these.
  const std::string settings = with_keys(runner, {{"disable", ""}, {"cpu_ops", ""}, {"float32", ""}}).to_string();
  const std::scoped_lock lock(describing_);
  if (const auto found = described_.find(settings); found != described_.end()) return found->second;
  const ScratchFolder folder(scratch_.path());
  const auto request = [&](Parcel& /*parcel*/) {
    return Json{{"task", "describe"}, {"is_converter", runner.writes != nullptr}, {"keys", as_object(runner.keys)}};
  };
  const Json news = perform({request, kDefaultTimeoutSeconds}, folder.path());
  if (news["phase"] != "done") refuse(runner, news);
  using Words = std::vector<std::string>;
  return described_[settings] = {.runtime = news.value("runtime", std::string(kUnnamedRuntime)),
                                 .python = hello_["python"],
                                 .numpy = hello_["numpy"],
                                 .tracker_fields = news.value("tracker_fields", Properties{}),
                                 .system = hello_["system"],
                                 .packages = news.value("packages", Words{}),
                                 .far_identity = hello_.value("identity", Words{}),
                                 .places_nodes = news.value("places_nodes", false),
                                 .is_fork_safe = news.value("is_fork_safe", false),
                                 .precision = news.value("precision", ""),
                                 .uses_device = news.value("uses_device", false),
                                 .operators = news.value("operators", std::set<std::string>{})};
}

Json WorkerPool::ask_for_variations(const Side& runner, double timeout_seconds) {
  const ScratchFolder folder(scratch_.path());
  const auto request = [&](Parcel& /*parcel*/) {
    return Json{{"task", "variations"}, {"keys", as_object(runner.keys)}};
  };
  const Json news = perform({request, timeout_seconds}, folder.path());
  if (news["phase"] == "done") return news["variations"];
  const Failure failure = failure_from(news);
  fail("{}", failure.kind == Failure::Kind::kError ? printable(failure.message) : "it " + biopsy::describe(failure));
}

Outcome WorkerPool::run(const CaseFiles& files, const Side& runner, const RunLimits& limits) {
  constexpr std::array kHastes = {"", "memory", "full"};
  const RuntimeVersions runtime = describe(runner);
  const bool is_plain = runner.builtin && runner.writes == nullptr && !runtime.uses_device && !limits.adapts_inputs;
  const ScratchFolder folder(scratch_.path());
  const auto request = [&](Parcel& parcel) {
    std::vector<Path> inputs;
    inputs.reserve(files.earlier.size() + 1);
    for (const Path& file : files.earlier) inputs.push_back(parcel.add_arrays(file));
    inputs.push_back(parcel.add_arrays(files.inputs));
    return Json{{"task", runner.writes != nullptr ? "convert" : "run"},
                {"out", limits.converts_to},
                {"adapts_inputs", limits.adapts_inputs},
                {"may_move_channels", limits.may_move_channels},
                {"keys", as_object(runner.keys)},
                {"model", parcel.add_model(files.model)},
                {"inputs", inputs},
                {"load_timeout", limits.load_seconds},
                {"cutoff_phase", limits.cutoff.phase},
                {"cutoff_seconds", limits.cutoff.seconds},
                {"cutoff_bytes", limits.cutoff.bytes},
                {"least_runs", limits.least_runs},
                {"most_runs", limits.most_runs},
                {"most_seconds", limits.most_seconds},
                {"wants_placement", limits.wants_placement && runtime.places_nodes},
                {"wants_kernels", limits.wants_kernels},
                {"haste", is_plain ? kHastes.at(std::to_underlying(limits.haste)) : ""},
                {"stays_loaded",
                 is_plain && limits.may_stay_loaded && runner.via.empty() && runner.builtin->declared == nullptr},
                {"seconds_left", std::min(seconds_left_(), std::numeric_limits<double>::max())},
                {"is_fork_safe", runtime.is_fork_safe}};
  };
  const Json news = perform({request, limits.timeout_seconds, limits.stop}, folder.path(), /*keeps_a_spare=*/true);
  Outcome result = {.load_seconds = news.value("load_seconds", 0.0),
                    .run_seconds = news.value("run_seconds", std::vector<double>{}),
                    .peak_bytes = news.value("stopped_at_bytes", news.value("peak_bytes", 0.0)),
                    .placement = news.value("placement", Placement{}),
                    .kernels = news.value("kernels", Properties{})};
  for (size_t run = 0; run < news.value("runs_done", 0U); ++run) {
    Arrays outputs = read_value_file(open_file(folder.path() / fmt::format("{}{}", run, kValueFileExtension)));
    if (run < files.earlier.size()) {
      result.earlier_outputs.push_back(std::move(outputs));
    } else {
      result.outputs = std::move(outputs);
    }
  }
  if (news["phase"] == "done") return result;
  const std::string error_type = news.value("error_type", "");
  if (error_type == "UnusableRunnerError") refuse(runner, news);
  result.failure = failure_from(news);
  if (news.value("is_own_mistake", false)) {
    fail("{} {} has a mistake in its own code, which says nothing of the model: {}", runner.noun(), quote(runner.name),
         printable(result.failure->message));
  }
  result.beyond_driver = error_type == "CannotPassError";
  // An exception outside the runtime's own work is no finding about the model.
  if (result.failure->kind == Failure::Kind::kError && !is_one_of(result.failure->phase, "load run convert")) {
    fail("{} {} cannot {}: {}", runner.noun(), quote(runner.name),
         news["phase"] == "save" ? "store the outputs" : "start; a driver has to define load(path, **keys)",
         result.failure->message);
  }
  return result;
}

Outcome WorkerPool::run_script(const Path& model, const std::vector<std::string>& name_and_arguments,
                               double timeout_seconds) {
  const ScratchFolder folder(scratch_.path());
  const auto request = [&](Parcel& parcel) {
    std::vector<std::string> words = {parcel.add_repro_folder(model) / name_and_arguments[0]};
    for (const std::string& argument : name_and_arguments | std::views::drop(1)) {
      const bool is_driver = argument.starts_with('/');  // The others are keys.
      words.push_back(is_driver ? parcel.add_script(argument).string() : argument);
    }
    return Json{{"task", "script"}, {"arguments", words}};
  };
  const Json news = perform({request, timeout_seconds}, folder.path());
  if (news["timed_out"]) return {.failure = Failure{.kind = Failure::Kind::kHang}};
  return {.status = news["exit_code"], .log = news["log"]};
}

}  // namespace biopsy
