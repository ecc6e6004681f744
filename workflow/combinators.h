// Many calls at once, and what to make of their results.
//
//   BATON_ASSIGN_OR_RETURN(
//       auto reviews, FanOut(workflow, files, [](const Workflow& w, const std::string& file) {
//         return Retry(w, {}, [&] { return w.Agent("Review " + file); });
//       }));
//   BATON_ASSIGN_OR_RETURN(const std::vector<JsonText> reports, Collect(std::move(reviews), 3));

#ifndef BATON_WORKFLOW_COMBINATORS_H_
#define BATON_WORKFLOW_COMBINATORS_H_

#include <algorithm>
#include <cstddef>
#include <functional>
#include <iterator>
#include <ranges>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "baton/base/deadline.h"
#include "baton/base/mutex.h"
#include "baton/base/status.h"
#include "baton/workflow/errors.h"
#include "baton/workflow/workflow.h"

namespace baton {

// Whether a policy may carry on past this error.
inline bool IsTolerable(const absl::Status& status) {
  return ErrorKind(status).value_or(WorkflowError::kInDoubt) != WorkflowError::kInDoubt;
}

namespace workflow_internal {

template <typename Items, typename Work>
using Results = std::vector<
    std::invoke_result_t<Work&, const Workflow&, std::ranges::range_reference_t<const Items>>>;

template <typename Items, typename Work>
absl::StatusOr<Results<Items, Work>> Map(const Workflow& workflow, const Items& items, Work& work,
                                         bool fail_fast) {
  Results<Items, Work> results(std::ranges::size(items));
  StopScope scope(workflow.stop_token());
  const Workflow inner = workflow.WithStop(scope.token());
  Mutex mutex;
  absl::Status first_error;
  workflow.ParallelFor(results.size(), [&](size_t i) {
    results[i] = work(inner, std::ranges::begin(items)[i]);
    if (results[i].ok() || (!fail_fast && IsTolerable(results[i].status()))) return true;
    const MutexLock lock(mutex);
    first_error.Update(results[i].status());
    if (fail_fast) scope.Stop();
    return false;
  });
  if (!first_error.ok()) return first_error;
  return results;
}

}  // namespace workflow_internal

// Calls `work(workflow, item)`, which returns a StatusOr, for each of a random-access range, and
// gives one result for each, in order. After an error that is not tolerable, no more items start;
// those under way finish, and that error is returned.
template <typename Items, typename Work>
auto FanOut(const Workflow& workflow, const Items& items, Work work) {
  return workflow_internal::Map(workflow, items, work, /*fail_fast=*/false);
}

// The values, in order, of the results that `approves`, if there are at least `need`.
template <typename T, typename Approves>
absl::StatusOr<std::vector<T>> Quorum(std::vector<absl::StatusOr<T>> results, size_t need,
                                      Approves approves) {
  std::vector<T> values;
  for (absl::StatusOr<T>& result : results) {
    if (!result.ok() && !IsTolerable(result.status())) return result.status();
    if (result.ok() && std::invoke(approves, *result)) values.push_back(*std::move(result));
  }
  if (values.size() < need) return QuorumNotReachedError(need, values.size(), results.size());
  return values;
}

// The values of the results that succeeded, if there are at least `min_ok`.
template <typename T>
absl::StatusOr<std::vector<T>> Collect(std::vector<absl::StatusOr<T>> results, size_t min_ok = 0) {
  return Quorum(std::move(results), min_ok, [](const T&) { return true; });
}

// Every value, or the first error.
template <typename T>
absl::StatusOr<std::vector<T>> AllOk(std::vector<absl::StatusOr<T>> results) {
  for (const absl::StatusOr<T>& result : results) {
    ABSL_RETURN_IF_ERROR(result.status());
  }
  return Collect(std::move(results));
}

// As FanOut, but gives the values. The first error cancels the other items and is returned.
// Cancelling an at-most-once call leaves it in doubt.
template <typename Items, typename Work>
auto FanOutFailFast(const Workflow& workflow, const Items& items, Work work)
    -> decltype(AllOk(workflow_internal::Results<Items, Work>())) {
  ABSL_ASSIGN_OR_RETURN(auto results,
                        workflow_internal::Map(workflow, items, work, /*fail_fast=*/true));
  return AllOk(std::move(results));
}

struct RetryPolicy {
  int64_t retries = 2;
  // Doubles after each wait, up to `max_delay`.
  absl::Duration delay = absl::Seconds(1);
  absl::Duration max_delay = absl::Seconds(30);
};

// Calls `attempt`, which returns a StatusOr, again while an agent fails or a quorum is missed.
// Never after a refusal, an exhausted allowance, a doubt, a cancellation or a fault.
template <typename Attempt>
auto Retry(const Workflow& workflow, RetryPolicy policy, Attempt attempt) -> decltype(attempt()) {
  while (true) {
    auto result = attempt();
    const bool worth_it =
        ErrorKind(result.status()) == WorkflowError::kQuorumNotReached ||
        AgentFailure(result.status()).value_or(Outcome::Kind::kSkipped) != Outcome::Kind::kSkipped;
    if (!worth_it || policy.retries-- <= 0) return result;
    if (Wait({}, Deadline::After(policy.delay), workflow.stop_token()) == WaitResult::kStopped) {
      return absl::CancelledError("cancelled");
    }
    policy.delay = std::min(policy.delay * 2, policy.max_delay);
  }
}

}  // namespace baton

#endif  // BATON_WORKFLOW_COMBINATORS_H_
