// A project's skills: the directories of .agents/skills and .claude/skills that hold a SKILL.md.

#ifndef BATON_APPS_SERVER_TOOLS_SKILLS_H_
#define BATON_APPS_SERVER_TOOLS_SKILLS_H_

#include <string>
#include <vector>

namespace baton::server {

struct Skill {
  // Follows from where it is in the project.
  std::string id;
  // From the front matter. The name defaults to the directory's.
  std::string name;
  std::string description;
  // The SHA-256 of SKILL.md.
  std::string revision;
  // From the project's root.
  std::string directory;
  // The names in its scripts/ directory, with that prefix.
  std::vector<std::string> scripts;
};

std::vector<Skill> FindSkills(const std::string& root);

}  // namespace baton::server

#endif  // BATON_APPS_SERVER_TOOLS_SKILLS_H_
