// sandbox RULE... -- CMD...: runs a command under a seccomp filter. The first rule that fits holds.
//   allow=NUMBER  refuse=NUMBER   that system call
//   no-new-code                   as systemd's MemoryDenyWriteExecute
//   kill                          any other
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { REFUSE = SECCOMP_RET_ERRNO | EPERM };

static struct sock_filter steps[BPF_MAXINSNS];
static unsigned short step_count;

static void add(unsigned short code, unsigned value, unsigned char skipped_if_false) {
    steps[step_count++] = (struct sock_filter){code, 0, skipped_if_false, value};
}

// The rule fits if the call's third argument has all of `bits`.
static void add_rule(unsigned number, unsigned bits, unsigned verdict) {
    add(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0);
    add(BPF_JMP | BPF_JEQ, number, 4);
    add(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2]), 0);
    add(BPF_ALU | BPF_AND, bits, 0);
    add(BPF_JMP | BPF_JEQ, bits, 1);
    add(BPF_RET, verdict, 0);
}

int main(int count, char **words) {
    for (words++; *words && strcmp(*words, "--") != 0; words++) {
        unsigned number;
        if (sscanf(*words, "allow=%u", &number) == 1) {
            add_rule(number, 0, SECCOMP_RET_ALLOW);
        } else if (sscanf(*words, "refuse=%u", &number) == 1) {
            add_rule(number, 0, REFUSE);
        } else if (strcmp(*words, "no-new-code") == 0) {
            add_rule(SYS_mprotect, PROT_EXEC, REFUSE);
            add_rule(SYS_mmap, PROT_EXEC | PROT_WRITE, REFUSE);
        } else if (strcmp(*words, "kill") == 0) {
            add(BPF_RET, SECCOMP_RET_KILL_PROCESS, 0);
        } else {
            return 125;
        }
    }
    add(BPF_RET, SECCOMP_RET_ALLOW, 0);
    if (*words && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){step_count, steps}) == 0)
        execvp(words[1], words + 1);
    return 126;
}
