/* fail_syscall NAME ERRNO COMMAND...: runs COMMAND as on a file system where one service always fails. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define COUNT(array) (sizeof(array) / sizeof(*(array)))

/* A call fails if its number matches and its second argument lies in [min, max]. */
static const struct { const char *name; unsigned number, min, max; } SERVICES[] = {
    {"fallocate", SYS_fallocate, 0, ~0u}, {"flock", SYS_flock, 0, ~0u},
    {"fsync", SYS_fsync, 0, ~0u},         {"statfs", SYS_statfs, 0, ~0u},
    {"lockf", SYS_fcntl, F_GETLK, F_SETLKW},
};

int main(int argc, char **argv) {
    for (size_t k = 0; argc > 3 && k < COUNT(SERVICES); k++) {
        if (strcmp(argv[1], SERVICES[k].name)) continue;
        struct sock_filter filter[] = {
            LOAD(nr),
            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SERVICES[k].number, 0, 4),
            LOAD(args[1]),
            BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, SERVICES[k].min, 0, 2),
            BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, SERVICES[k].max, 1, 0),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | atoi(argv[2])),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        };
        struct sock_fprog program = {COUNT(filter), filter};
        if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)) break;
        execvp(argv[3], argv + 3);
    }
    return 127;
}
