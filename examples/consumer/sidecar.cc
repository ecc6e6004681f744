#include "baton/sidecar/sidecar.h"

#include "baton/sidecar/follower.h"

int main() {
  baton::Follower follower("events.jsonl");
  baton::Sidecar("events.jsonl").Write(baton::ChildStarted{"run7-5", "explore", "survey"});
  const auto event = baton::ParseSidecarLine(follower.Next().value().value());
  return std::get<baton::ChildStarted>(event.value()).child == "run7-5" ? 0 : 1;
}
