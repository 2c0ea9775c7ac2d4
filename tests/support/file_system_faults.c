// Preloaded, it makes the file system a poorer one:
//   PLAIN_FILE_SYSTEM  no flags for a rename and no extended attributes, as on NFS
//   FAIL_RENAME=N      the Nth rename finds the disk full
//   FAIL_RENAME_TO=P   so does a rename to this path
//   KILL_RENAME=N      the process is killed before its Nth rename
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int refuse(int reason) {
  errno = reason;
  return -1;
}

static int is_turn_of(const char* variable, int turn) { return getenv(variable) && atoi(getenv(variable)) == turn; }

int renameat2(int from_folder, const char* from, int to_folder, const char* to, unsigned flags) {
  static int turn = 0;
  if (flags != 0 && getenv("PLAIN_FILE_SYSTEM")) return refuse(EINVAL);
  ++turn;
  if (is_turn_of("KILL_RENAME", turn)) raise(SIGKILL);
  if (is_turn_of("FAIL_RENAME", turn)) return refuse(ENOSPC);
  if (getenv("FAIL_RENAME_TO") && strcmp(getenv("FAIL_RENAME_TO"), to) == 0) return refuse(ENOSPC);
  return syscall(SYS_renameat2, from_folder, from, to_folder, to, flags);
}

int rename(const char* from, const char* to) { return renameat2(AT_FDCWD, from, AT_FDCWD, to, 0); }

int setxattr(const char* path, const char* name, const void* value, size_t size, int flags) {
  return getenv("PLAIN_FILE_SYSTEM") ? refuse(EOPNOTSUPP) : syscall(SYS_setxattr, path, name, value, size, flags);
}
