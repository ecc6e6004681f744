// The least engine that keeps the child contract. Every contestant launches this one.

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char** argv) {
  char request[4096];
  size_t size = 0;
  for (ssize_t count = 0; size == 0 || request[size - 1] != '\n'; size += count) {
    count = read(STDIN_FILENO, request + size, sizeof request - 1 - size);
    if (count <= 0) return 1;
  }
  request[size] = '\0';
  const char* id = strstr(request, "\"request_id\":\"");
  if (argc < 2 || id == NULL) return 1;
  id += strlen("\"request_id\":\"");

  char sibling[4096];
  char result[4096];
  snprintf(sibling, sizeof sibling, "%s.tmp", argv[1]);
  const int length = snprintf(
      result, sizeof result,
      "{\"version\":1,\"request_id\":\"%.*s\",\"status\":\"completed\",\"output\":\"ok\"}\n",
      (int)strcspn(id, "\""), id);
  const int file = open(sibling, O_WRONLY | O_CREAT | O_TRUNC, 0600);
  return write(file, result, length) != length || close(file) != 0 || rename(sibling, argv[1]) != 0;
}
