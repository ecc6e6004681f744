// The rules by which every host is measured. None looks inside a host.

#ifndef BATON_CONFORMANCE_REPORT_MEASURES_H_
#define BATON_CONFORMANCE_REPORT_MEASURES_H_

#include <string>
#include <vector>

#include "baton/base/json.h"
#include "baton/conformance/hosts/hosts.h"
#include "baton/conformance/report.pb.h"

namespace baton::conformance {

// A tool call as the proxy saw it.
struct RecordedCall {
  std::string tool;
  // The step that it dispatches, or -1.
  int step = -1;
  bool opts_in = false;
  // Of the middle step; empty if it has none.
  std::string job_id;
  size_t wire_size = 0;
  // The `structuredContent` that the host was sent.
  Json reply;
};

// Returns the calls, bytes, shapes and repairs.
Measures MeasureTraffic(const std::vector<RecordedCall>& calls);

// Adds the false passes among `effects`, and the duplicates among `final_effects`, which include
// those of a resume. With `may_rerun_middle`, one repetition of that step is a rerun.
void MeasureEffects(const Json& effects, const Json& final_effects, bool may_rerun_middle,
                    Measures& measures);

// Adds the fields and branches. It finds the members of each reply that the decision of `host`
// depends on by changing them one at a time.
void MeasureBranching(const Host& host, const std::vector<RecordedCall>& calls, Measures& measures);

void MeasureToolList(const Json& tools, Report& report);

// Sums the counts, and joins the sets.
void AddMeasures(const Measures& term, Measures& total);

}  // namespace baton::conformance

#endif  // BATON_CONFORMANCE_REPORT_MEASURES_H_
