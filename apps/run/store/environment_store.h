// Records environments as a salted digest for each variable, never its value.

#ifndef BATON_APPS_RUN_STORE_ENVIRONMENT_STORE_H_
#define BATON_APPS_RUN_STORE_ENVIRONMENT_STORE_H_

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "baton/base/mutex.h"

namespace baton::run {

// Returns 32 hexadecimal digits.
std::string ComputeSaltedDigest(std::string_view salt, std::string_view value);

// Returns whether `name` describes only the terminal, the login or one attempt of a CI job.
bool IsIncidentalVariable(std::string_view name);

// Thread-safe.
class EnvironmentStore {
 public:
  // Variables that match the glob patterns `ignored` never count as changed. With `read_only`,
  // nothing is written to `directory`.
  EnvironmentStore(std::string directory, std::string salt, std::vector<std::string> ignored,
                   bool read_only)
      : directory_(std::move(directory)),
        salt_(std::move(salt)),
        ignored_(std::move(ignored)),
        read_only_(read_only) {}

  // Records NAME=value entries, and returns the name of the record.
  std::string Record(const std::vector<std::string>& entries);

  // Returns the variables that differ between two records, sorted. If one cannot be read, that is
  // "(unknown variables)". The result lives as long as this store.
  const std::vector<std::string>& ListChanges(const std::string& before, const std::string& after);

  // Returns whether `variable` has the same value in both records, or is in neither.
  bool HasSameValue(const std::string& variable, const std::string& first,
                    const std::string& second);

  bool IsIgnored(const std::string& variable) const;

 private:
  using Digests = std::map<std::string, std::string>;

  const Digests& Load(const std::string& name) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::string directory_;
  const std::string salt_;
  const std::vector<std::string> ignored_;
  const bool read_only_;

  Mutex mutex_;
  absl::node_hash_map<std::string, Digests> records_ ABSL_GUARDED_BY(mutex_);
  absl::node_hash_map<std::pair<std::string, std::string>, std::vector<std::string>> changes_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace baton::run

#endif  // BATON_APPS_RUN_STORE_ENVIRONMENT_STORE_H_
